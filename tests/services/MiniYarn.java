import java.io.File;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** One NodeManager and two ResourceManagers, of which the second is the active one. */
public class MiniYarn {
    public static void main(String[] arguments) {
        try {
            var settings = new YarnConfiguration();
            UserGroupInformation.setConfiguration(settings);
            // It looks at HDFS before its servers have logged in.
            SecurityUtil.login(settings, YarnConfiguration.RM_KEYTAB, YarnConfiguration.RM_PRINCIPAL);
            var cluster = new MiniYARNCluster("yarn", 2, 1, 1, 1);
            cluster.init(settings);
            cluster.start();
            var request = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);
            cluster.getResourceManager(0).getRMContext().getRMAdminService()
                .transitionToStandby(request);
            cluster.getResourceManager(1).getRMContext().getRMAdminService()
                .transitionToActive(request);
            while (cluster.getResourceManager(1).getRMContext().getRMNodes().isEmpty()) {
                Thread.sleep(100);
            }
            new File("ready").createNewFile();
            Thread.currentThread().join();
        } catch (Throwable error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
