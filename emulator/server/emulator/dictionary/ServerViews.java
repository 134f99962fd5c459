package emulator.dictionary;

import emulator.catalog.Table;
import emulator.catalog.User;
import emulator.session.Session;
import java.util.List;
import java.util.stream.Stream;

/** The views of the server, its users and its sessions. */
final class ServerViews {
    private ServerViews() { }

    static List<View<?>> all() {
        return List.of(setting("V$OPTION", "Partitioning", "TRUE"),
            setting("NLS_DATABASE_PARAMETERS", "NLS_CHARACTERSET", "AL32UTF8"), version(), users(), privileges(),
            resourceLimits(), sessions(), lockedObjects());
    }

    private static View<?> setting(String name, String parameter, String value) {
        return new View<>(name, session -> Stream.of(parameter)).text("PARAMETER", row -> parameter)
            .text("VALUE", row -> value);
    }

    private static View<?> version() {
        return new View<>("V$VERSION", session -> Stream.of("An emulator of Oracle 19c on H2, which is not Oracle"))
            .text("BANNER_FULL", banner -> banner);
    }

    private static View<?> users() {
        return new View<>("ALL_USERS", session -> session.catalog.users.values().stream())
            .text("USERNAME", User::name)
            .text("ORACLE_MAINTAINED", user -> "N");
    }

    private static View<?> privileges() {
        return new View<>("SESSION_PRIVS",
            session -> session.user.privileges().stream().filter(privilege -> !privilege.equals(Session.MAY_LOCK)))
            .text("PRIVILEGE", privilege -> privilege);
    }

    private static View<?> resourceLimits() {
        return new View<>("USER_RESOURCE_LIMITS", session -> Stream.of("SESSIONS_PER_USER"))
            .text("RESOURCE_NAME", name -> name)
            .text("LIMIT", name -> "UNLIMITED");
    }

    private static View<?> sessions() {
        return new View<>("V$SESSION", session -> session.database.sessions.stream())
            .number("SID", session -> session.id)
            .number("SERIAL#", session -> 1)
            .text("USERNAME", session -> session.user.name())
            .number("BLOCKING_SESSION", session -> session.blockedBy)
            .text("MACHINE", session -> "localhost")
            .text("MODULE", session -> session.attributes.get("module"))
            .text("ACTION", session -> session.attributes.get("action"))
            .text("CLIENT_IDENTIFIER", session -> session.attributes.get("client_identifier"));
    }

    private static View<?> lockedObjects() {
        return new View<>("V$LOCKED_OBJECT", session -> Member.all(session.database.sessions.stream(),
            holder -> holder.locks.resources().stream().filter(Table.class::isInstance).map(Table.class::cast)
                .toList()))
            .number("SESSION_ID", row -> row.of().id)
            .number("OBJECT_ID", row -> row.item().id);
    }
}
