import java.io.DataOutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/** The cluster that the site files on the class path describe. It obeys a file named "order". */
public class MiniHdfs {
    private final Configuration settings = new HdfsConfiguration();
    private MiniDFSCluster cluster;
    private int active = 0;

    public static void main(String[] arguments) throws Exception {
        try {
            new MiniHdfs().serve();
        } catch (Throwable error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private void serve() throws Exception {
        start();
        var order = Paths.get("order");
        while (true) {
            if (Files.exists(order)) {
                obey(Files.readString(order).split("\n"));
                Files.delete(order);
            }
            Thread.sleep(50);
        }
    }

    private void start() throws Exception {
        String service = settings.get("dfs.nameservices");
        var nameNodes = new MiniDFSNNTopology.NSConf(service);
        for (String id : settings.getStrings("dfs.ha.namenodes." + service)) {
            String suffix = "." + service + "." + id;
            nameNodes.addNN(new MiniDFSNNTopology.NNConf(id)
                .setIpcPort(port("dfs.namenode.rpc-address" + suffix))
                .setHttpPort(port("dfs.namenode.http-address" + suffix)));
        }
        Configuration own = new Configuration(settings);
        own.set(MiniDFSCluster.HDFS_MINIDFS_BASEDIR, "data");
        cluster = new MiniDFSCluster.Builder(own)
            .nnTopology(new MiniDFSNNTopology().addNameservice(nameNodes))
            .build();
        cluster.transitionToActive(active);
        cluster.waitActive();
        for (String folder : new String[] {"/user", "/tmp", "/"}) {
            cluster.getFileSystem(active).mkdirs(new Path(folder));
            cluster.getFileSystem(active)
                .setPermission(new Path(folder), new FsPermission((short) 0777));
        }
    }

    private int port(String key) {
        return NetUtils.createSocketAddr(settings.get(key)).getPort();
    }

    private void obey(String[] order) throws Exception {
        switch (order[0]) {
            case "ready" -> { }
            case "fail-over" -> {
                cluster.transitionToStandby(active);
                Thread.sleep(Long.parseLong(order[1]));
                cluster.transitionToActive(active = 1 - active);
            }
            case "crash" -> {
                cluster.shutdownNameNode(active);
                Thread.sleep(Long.parseLong(order[1]));
                cluster.transitionToActive(active = 1 - active);
                cluster.restartNameNode(1 - active, false);
            }
            case "token" -> writeToken(order[1], order[2], order[3]);
            default -> throw new IllegalArgumentException(order[0]);
        }
    }

    private void writeToken(String user, String keytab, String file) throws Exception {
        Credentials tokens = new Credentials();
        UserGroupInformation.loginUserFromKeytabAndReturnUGI(user, keytab).doAs(
            (PrivilegedExceptionAction<Object>) () ->
                FileSystem.get(settings).addDelegationTokens(user, tokens));
        try (var out = new DataOutputStream(Files.newOutputStream(Paths.get(file)))) {
            tokens.writeTokenStorageToStream(out);
        }
    }
}
