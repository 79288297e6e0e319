import java.nio.file.Files;
import java.nio.file.Path;
import net.spy.memcached.AddrUtil;
import net.spy.memcached.DefaultConnectionFactory;
import net.spy.memcached.KetamaConnectionFactory;
import net.spy.memcached.MemcachedClient;

/** Usage: Place CLIENT HOST:PORT,... KEYFILE. Stores each key where that client puts it. */
public class Place {
    public static void main(String[] args) throws Exception {
        var factory = args[0].equals("spymemcached-ketama") ? new KetamaConnectionFactory() : new DefaultConnectionFactory();
        var client = new MemcachedClient(factory, AddrUtil.getAddresses(args[1].replace(',', ' ')));
        try {
            // Until a node is connected, its keys would go to another.
            while (!client.getUnavailableServers().isEmpty()) {
                Thread.sleep(10);
            }
            for (String key : Files.readAllLines(Path.of(args[2]))) {
                if (!client.set(key, 0, "placed").get()) {
                    throw new IllegalStateException(key + " was not stored");
                }
            }
        } finally {
            client.shutdown();
        }
    }
}
