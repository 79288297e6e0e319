import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import net.spy.memcached.CASResponse;
import net.spy.memcached.ConnectionFactoryBuilder;
import net.spy.memcached.ConnectionFactoryBuilder.Protocol;
import net.spy.memcached.MemcachedClient;

/** spymemcached against a memcached port, and the commands Jedis would send to a RESP port. */
public class Check {
    static final String HOST = "127.0.0.1";
    static final String RUN = "java:" + UUID.randomUUID().toString().substring(0, 8) + ":";
    static int passed;
    static int failed;
    static String current;

    interface Body {
        void run(String prefix) throws Exception;
    }

    static void check(String what, Object got, Object want) {
        if (Objects.deepEquals(got, want)) {
            passed++;
            return;
        }
        failed++;
        System.out.printf("FAIL %s: %s: got %.200s, want %.200s%n", current, what, got, want);
    }

    /** Runs body with a key prefix of its own; an exception counts as one failure. */
    static void group(String name, Body body) {
        current = name;
        try {
            body.run(RUN + name + ":");
        } catch (Exception e) {
            check("exception", e, null);
        }
    }

    static int port(String variable) {
        return Integer.parseInt(System.getenv(variable));
    }

    static MemcachedClient connect(Protocol protocol) throws Exception {
        var factory = new ConnectionFactoryBuilder().setProtocol(protocol).setOpTimeout(5000).setDaemon(true).build();
        return new MemcachedClient(factory, List.of(new InetSocketAddress(HOST, port("MC_PORT"))));
    }

    static void spymemcached(String p, Protocol protocol) throws Exception {
        var mc = connect(protocol);
        Object[] values = {"plum", 42, 42L, true, 1.5, new Date(86400000), new byte[] {0, -1}, List.of("a"), "z".repeat(20000)};
        for (Object value : values) {
            mc.set(p + "v", 300, value).get();
            check("round trip " + value.getClass().getSimpleName(), mc.get(p + "v"), value);
        }
        // Writes queued without waiting are batched into quiet commands in binary mode.
        for (int i = 0; i < 50; i++) {
            mc.set(p + i, 300, "v" + i);
        }
        check("getBulk", mc.getBulk(p + 0, p + "none", p + 49), Map.of(p + 0, "v0", p + 49, "v49"));
        check("add", mc.add(p + "once", 60, "1").get(), true);
        check("add again", mc.add(p + "once", 60, "2").get(), false);
        check("incr, no key", mc.incr(p + "n", 5), -1L);
        check("incr with default", mc.incr(p + "n", 5, 100, 300), 100L);
        check("incr", mc.incr(p + "n", 5), 105L);
        check("decr floor", mc.decr(p + "n", 500), 0L);
        long token = mc.gets(p + 0).getCas();
        check("cas", mc.cas(p + 0, token, 300, "x"), CASResponse.OK);
        check("stale cas", mc.cas(p + 0, token, 300, "y"), CASResponse.EXISTS);
        check("cas, no key", mc.cas(p + "none", token, 300, "y"), CASResponse.NOT_FOUND);
        check("append", mc.append(p + 0, "!").get(), true);
        check("touch", mc.touch(p + 0, 900).get(), true);
        check("get", mc.get(p + 0), "x!");
        if (protocol == Protocol.BINARY) {
            check("getAndTouch", mc.getAndTouch(p + 0, 60).getValue(), "x!");
            long written = mc.set(p + 1, 300, "w").getCas();
            check("set reports the token", mc.gets(p + 1).getCas(), written);
        }
        check("delete", mc.delete(p + 0).get(), true);
        check("delete again", mc.delete(p + 0).get(), false);
        String version = mc.getVersions().values().iterator().next();
        check("stats", mc.getStats().values().iterator().next().get("version"), version);
        mc.shutdown();
    }

    /** A RESP2 connection for short ASCII values. */
    record Wire(Socket socket, BufferedReader in) {
        static Wire open() throws Exception {
            var socket = new Socket(HOST, port("RESP_PORT"));
            socket.setSoTimeout(5000);
            return new Wire(socket, new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8)));
        }

        Object call(String... words) throws Exception {
            var request = new StringBuilder("*" + words.length + "\r\n");
            for (String word : words) {
                request.append("$" + word.getBytes(StandardCharsets.UTF_8).length + "\r\n" + word + "\r\n");
            }
            socket.getOutputStream().write(request.toString().getBytes(StandardCharsets.UTF_8));
            return reply();
        }

        Object reply() throws Exception {
            String line = in.readLine();
            if (line.equals("$-1") || line.equals("*-1")) {
                return null;
            }
            if (line.startsWith("*")) {
                var items = new Object[Integer.parseInt(line.substring(1))];
                for (int i = 0; i < items.length; i++) {
                    items[i] = reply();
                }
                return Arrays.asList(items);
            }
            return line.startsWith("$") ? in.readLine() : line;
        }
    }

    // Debian does not package Jedis, so its conversation is written out by hand.
    static void jedisConversation(String p) throws Exception {
        var r = Wire.open();
        check("before AUTH", r.call("GET", p + "a").toString().startsWith("-NOAUTH"), true);
        check("AUTH", r.call("AUTH", System.getenv("RESP_PASSWORD")), "+OK");
        check("library name", r.call("CLIENT", "SETINFO", "LIB-NAME", "jedis"), "+OK");
        check("library version", r.call("CLIENT", "SETINFO", "LIB-VER", "5.2.0"), "+OK");
        check("PING", r.call("PING"), "+PONG");
        check("SET", r.call("SET", p + "a", "plum", "ex", "300"), "+OK");
        check("SET NX", r.call("SET", p + "a", "fig", "nx", "ex", "60"), null);
        check("MGET", r.call("MGET", p + "a", p + "none"), Arrays.asList("plum", null));
        check("WATCH", r.call("WATCH", p + "a"), "+OK");
        check("MULTI", r.call("MULTI"), "+OK");
        check("queued", r.call("INCRBY", p + "n", "5"), "+QUEUED");
        check("EXEC", r.call("EXEC"), List.of(":5"));
        check("DEL", r.call("DEL", p + "a", p + "n"), ":2");
        var hello = (List<?>) r.call("HELLO", "2");
        check("HELLO proto is an integer", hello.get(hello.indexOf("proto") + 1), ":2");
    }

    static void acrossPorts(String p) throws Exception {
        var mc = connect(Protocol.BINARY);
        var r = Wire.open();
        r.call("AUTH", System.getenv("RESP_PASSWORD"));
        mc.set(p + "a", 300, "plum").get();
        check("memcached to Redis", r.call("GET", p + "a"), "plum");
        long token = mc.gets(p + "a").getCas();
        r.call("SET", p + "a", "fig");
        check("Redis to memcached", mc.get(p + "a"), "fig");
        check("SET outdates a token", mc.cas(p + "a", token, 300, "x"), CASResponse.EXISTS);
        check("seeded counter", mc.incr(p + "n", 1, 100, 300), 100L);
        check("one counter", r.call("INCR", p + "n"), ":101");
        mc.shutdown();
    }

    public static void main(String[] args) {
        System.setProperty("net.spy.log.LoggerImpl", "net.spy.memcached.compat.log.SunLogger");
        java.util.logging.LogManager.getLogManager().reset();
        group("spy-text", p -> spymemcached(p, Protocol.TEXT));
        group("spy-binary", p -> spymemcached(p, Protocol.BINARY));
        group("jedis-wire", Check::jedisConversation);
        group("across-ports", Check::acrossPorts);
        System.out.printf("%d passed, %d failed%n", passed, failed);
        System.exit(failed == 0 ? 0 : 1);
    }
}
