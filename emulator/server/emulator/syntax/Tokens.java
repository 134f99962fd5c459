package emulator.syntax;

import emulator.error.Ora;
import emulator.error.OraError;
import emulator.syntax.Token.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;

/** A statement's tokens, and a position in them. A phrase is words or symbols with single spaces between them. */
public final class Tokens {
    /** These are names only in quotes. Source: RESERVED_WORDS. */
    private static final Set<String> RESERVED = Set.of("""
        ACCESS ADD ALL ALTER AND ANY AS ASC AUDIT BETWEEN BY CHAR CHECK CLUSTER COLUMN COMMENT COMPRESS CONNECT CREATE
        CURRENT DATE DECIMAL DEFAULT DELETE DESC DISTINCT DROP ELSE EXCLUSIVE EXISTS FILE FLOAT FOR FROM GRANT GROUP
        HAVING IDENTIFIED IMMEDIATE IN INCREMENT INDEX INITIAL INSERT INTEGER INTERSECT INTO IS LEVEL LIKE LOCK LONG
        MAXEXTENTS MINUS MLSLABEL MODE MODIFY NOAUDIT NOCOMPRESS NOT NOWAIT NULL NUMBER OF OFFLINE ON ONLINE OPTION OR
        ORDER PCTFREE PRIOR PUBLIC RAW RENAME RESOURCE REVOKE ROW ROWID ROWNUM ROWS SELECT SESSION SET SHARE SIZE
        SMALLINT START SUCCESSFUL SYNONYM SYSDATE TABLE THEN TO TRIGGER UID UNION UNIQUE UPDATE USER VALIDATE VALUES
        VARCHAR VARCHAR2 VIEW WHENEVER WHERE WITH""".split("\\s"));

    private final String sql;
    private final List<Token> tokens;
    private int position;

    public Tokens(String sql) {
        this.sql = sql;
        this.tokens = Lexer.tokens(sql);
    }

    public Token peek() {
        return peek(0);
    }

    public Token peek(int ahead) {
        return tokens.get(Math.min(position + ahead, tokens.size() - 1));
    }

    public Token next() {
        if (atEnd()) {
            throw unexpected("more");
        }
        return tokens.get(position++);
    }

    public int position() {
        return position;
    }

    public void seek(int to) {
        position = to;
    }

    public boolean atEnd() {
        return peek().kind() == Kind.END;
    }

    public void expectEnd() {
        if (!atEnd()) {
            throw unexpected("the end");
        }
    }

    public boolean at(String phrase) {
        // This is asked many times for each token, and most phrases are ruled out without being split.
        if (!phrase.startsWith(peek().text())) {
            return false;
        }
        String[] words = phrase.split(" ");
        for (int ahead = 0; ahead < words.length; ahead++) {
            if (!peek(ahead).is(words[ahead])) {
                return false;
            }
        }
        return true;
    }

    public boolean accept(String phrase) {
        if (!at(phrase)) {
            return false;
        }
        position += phrase.split(" ").length;
        return true;
    }

    /** Takes the first of the phrases that comes next, and returns it. Null if none does. */
    public String acceptAny(String... phrases) {
        for (String phrase : phrases) {
            if (accept(phrase)) {
                return phrase;
            }
        }
        return null;
    }

    public String expect(String... phrases) {
        String found = acceptAny(phrases);
        if (found == null) {
            throw unexpected(String.join(" or ", phrases));
        }
        return found;
    }

    public boolean atName() {
        Token token = peek();
        return token.kind() == Kind.QUOTED_NAME || token.kind() == Kind.WORD && !RESERVED.contains(token.text());
    }

    public String name() {
        if (!atName()) {
            throw unexpected("a name");
        }
        return next().text();
    }

    public String take(Kind kind) {
        if (peek().kind() != kind) {
            throw unexpected("a token of the kind " + kind);
        }
        return next().text();
    }

    public int integer() {
        return Integer.parseInt(take(Kind.NUMBER));
    }

    /** One or more items with commas between them. */
    public <T> List<T> list(Supplier<T> item) {
        List<T> items = new ArrayList<>();
        do {
            items.add(item.get());
        } while (accept(","));
        return items;
    }

    public <T> T bracketed(Supplier<T> inside) {
        expect("(");
        T result = inside.get();
        expect(")");
        return result;
    }

    public <T> List<T> bracketedList(Supplier<T> item) {
        return bracketed(() -> list(item));
    }

    /** Moves to the next of these phrases that is outside all further brackets, or else to a `)` or the end. */
    public void skipTo(String... phrases) {
        for (int depth = 0; !atEnd(); position++) {
            if (depth == 0 && (at(")") || List.of(phrases).stream().anyMatch(this::at))) {
                return;
            }
            depth += (at("(") ? 1 : 0) - (at(")") ? 1 : 0);
        }
    }

    /** The text as it was written, from the token at `start` up to the present position. */
    public String writtenSince(int start) {
        return sql.substring(tokens.get(start).start(), tokens.get(position - 1).end());
    }

    public String takeRest() {
        String rest = sql.substring(peek().start());
        position = tokens.size() - 1;
        return rest;
    }

    /** The bind variables, in the order of their first use. */
    public List<String> binds() {
        return tokens.stream().filter(token -> token.kind() == Kind.BIND).map(Token::text).distinct().toList();
    }

    /** The text of each token, so that two spellings of one expression compare as equal. */
    public List<String> texts() {
        return tokens.stream().map(Token::text).toList();
    }

    public OraError unexpected(String expected) {
        int start = peek().start();
        String found = atEnd() ? "the end" : "`" + sql.substring(start, Math.min(sql.length(), start + 40)) + "`";
        return Ora.SYNTAX.error("the emulator expected " + expected + ", and found " + found);
    }
}
