package emulator.syntax;

import emulator.error.Ora;
import emulator.syntax.Token.Kind;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Cuts a statement into tokens. */
final class Lexer {
    private static final int MAX_NAME_BYTES = 128;
    private static final Pattern WORD = Pattern.compile("\\p{L}[\\p{L}\\p{N}_$#]*");
    private static final Pattern NUMBER =
        Pattern.compile("(\\d+(\\.(?!\\.)\\d*)?|\\.\\d+)([eE][-+]?\\d+)?([dD]\\b)?");
    private static final Pattern BIND = Pattern.compile(":\\w+");
    private static final Pattern SYMBOL = Pattern.compile("<>|!=|<=|>=|=>|:=|\\|\\||\\.\\.|[-+*/(),.;=<>@%]");

    private final String sql;
    private final List<Token> tokens = new ArrayList<>();
    private int at;

    private Lexer(String sql) {
        this.sql = sql;
    }

    static List<Token> tokens(String sql) {
        Lexer lexer = new Lexer(sql);
        while (lexer.at < sql.length()) {
            lexer.step();
        }
        lexer.add(Kind.END, "", sql.length());
        return lexer.tokens;
    }

    private void step() {
        char first = sql.charAt(at);
        if (Character.isWhitespace(first)) {
            at++;
        } else if (sql.startsWith("--", at)) {
            int lineEnd = sql.indexOf('\n', at);
            at = lineEnd < 0 ? sql.length() : lineEnd;
        } else if (sql.startsWith("/*", at)) {
            comment();
        } else if (first == '\'') {
            text();
        } else if (first == '"') {
            int end = endOf("\"", at + 1);
            add(Kind.QUOTED_NAME, checked(sql.substring(at + 1, end - 1)), end);
        } else if ("(),".indexOf(first) >= 0) {
            // These are the commonest symbols, and would otherwise be tried against every pattern.
            add(Kind.SYMBOL, String.valueOf(first), at + 1);
        } else if (!(match(WORD, Kind.WORD) || match(NUMBER, Kind.NUMBER) || match(BIND, Kind.BIND)
            || match(SYMBOL, Kind.SYMBOL))) {
            throw Ora.INVALID_CHARACTER.error(first);
        }
    }

    private void comment() {
        int end = endOf("*/", at + 2);
        if (sql.startsWith("/*+", at) && !tokens.isEmpty()) {
            Token last = tokens.remove(tokens.size() - 1);
            String hint = sql.substring(at + 3, end - 2).toUpperCase(Locale.ROOT);
            tokens.add(new Token(last.kind(), last.text(), last.start(), last.end(), hint));
        }
        at = end;
    }

    private void text() {
        int end = endOf("'", at + 1);
        while (sql.startsWith("'", end)) {
            end = endOf("'", end + 1);
        }
        add(Kind.TEXT, sql.substring(at + 1, end - 1).replace("''", "'"), end);
    }

    private int endOf(String closing, int from) {
        int found = sql.indexOf(closing, from);
        if (found < 0) {
            throw Ora.SYNTAX.error("the closing " + closing + " is missing");
        }
        return found + closing.length();
    }

    private boolean match(Pattern pattern, Kind kind) {
        Matcher matcher = pattern.matcher(sql).region(at, sql.length());
        if (!matcher.lookingAt()) {
            return false;
        }
        String text = matcher.group().toUpperCase(Locale.ROOT);
        add(kind, kind == Kind.WORD ? checked(text) : text, matcher.end());
        return true;
    }

    private static String checked(String name) {
        Ora.NAME_TOO_LONG.raiseIf(name.getBytes(StandardCharsets.UTF_8).length > MAX_NAME_BYTES);
        return name;
    }

    private void add(Kind kind, String text, int end) {
        tokens.add(new Token(kind, text, at, end, ""));
        at = end;
    }
}
