import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.*;
import java.net.*;
import java.security.PrivilegedExceptionAction;
import java.util.Base64;
import java.util.Map;
import java.util.concurrent.*;
import javax.security.sasl.AuthorizeCallback;
import javax.security.sasl.Sasl;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.security.SaslUtil;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.StringUtils;
import org.apache.thrift.protocol.*;
import org.apache.thrift.transport.*;
import org.apache.thrift.transport.layered.TFramedTransport;
import org.ietf.jgss.GSSCredential;
import org.ietf.jgss.GSSManager;

/**
 * A stand-in for Apache's Thrift 1 server, for where its jar cannot be had. The HBase behind it is
 * real, and it takes the same keys from hbase-site.xml.
 */
public final class StandInGateway {
  private static final Configuration SITE = HBaseConfiguration.create();
  private static final String THRIFT = "hbase.regionserver.thrift.";
  private static final boolean SECURED = User.isHBaseSecurityEnabled(SITE);
  private static final Map<String, Calls> BY_USER = new ConcurrentHashMap<>();
  private static final ExecutorService THREADS = Executors.newCachedThreadPool();

  public static void main(String[] arguments) throws Exception {
    if (SECURED) {
      UserGroupInformation.setConfiguration(SITE);
      UserGroupInformation.loginUserFromKeytab(
          SITE.get("hbase.thrift.kerberos.principal"), SITE.get("hbase.thrift.keytab.file"));
    }
    var address =
        new InetSocketAddress(SITE.get(THRIFT + "ipaddress"), SITE.getInt(THRIFT + "port", 0));
    if (SITE.getBoolean(THRIFT + "http", false)) {
      HttpServer server = HttpServer.create(address, 0);
      server.createContext("/", StandInGateway::servePost);
      server.setExecutor(THREADS);
      server.start();
      return;
    }
    ServerSocket server = new ServerSocket(address.getPort(), 0, address.getAddress());
    while (true) {
      Socket socket = server.accept();
      THREADS.submit(() -> serveSocket(socket));
    }
  }

  private static Void serveSocket(Socket socket) throws Exception {
    try (socket) {
      TTransport transport = new TSocket(socket);
      String user = "";
      if (SECURED) {
        TSaslServerTransport sasl = afterSasl(transport);
        transport = sasl;
        user = sasl.getSaslServer().getAuthorizationID();
      } else if (SITE.getBoolean(THRIFT + "framed", false)) {
        transport = new TFramedTransport(transport);
      }
      boolean compact = SITE.getBoolean(THRIFT + "compact", false);
      var protocol = compact ? new TCompactProtocol(transport) : new TBinaryProtocol(transport);
      while (true) serveCall(protocol, user);
    }
  }

  private static TSaslServerTransport afterSasl(TTransport plain) throws Exception {
    var self = UserGroupInformation.getLoginUser();
    String[] name = self.getUserName().split("[/@]");
    String protection = SaslUtil.getQop(SITE.get("hbase.thrift.security.qop")).getSaslQop();
    var sasl =
        new TSaslServerTransport(
            "GSSAPI",
            name[0],
            name[1],
            Map.of(Sasl.QOP, protection),
            asked -> ((AuthorizeCallback) asked[0]).setAuthorized(true),
            plain);
    return self.doAs(
        (PrivilegedExceptionAction<TSaslServerTransport>)
            () -> {
              sasl.open();
              return sasl;
            });
  }

  private static void servePost(HttpExchange post) throws IOException {
    try (post) {
      var call = new ByteArrayInputStream(post.getRequestBody().readAllBytes());
      String user = SECURED ? afterSpnego(post.getRequestHeaders().getFirst("Authorization")) : "";
      if (user == null) {
        post.sendResponseHeaders(401, -1);
        return;
      }
      var reply = new ByteArrayOutputStream();
      serveCall(new TBinaryProtocol(new TIOStreamTransport(call, reply)), user);
      post.sendResponseHeaders(200, reply.size());
      reply.writeTo(post.getResponseBody());
    } catch (Exception error) {
      throw new IOException(error);
    }
  }

  private static String afterSpnego(String header) throws Exception {
    if (header == null) return null;
    byte[] token = Base64.getDecoder().decode(header.substring("Negotiate ".length()));
    return UserGroupInformation.loginUserFromKeytabAndReturnUGI(
            SITE.get("hbase.thrift.spnego.principal"), SITE.get("hbase.thrift.spnego.keytab.file"))
        .doAs(
            (PrivilegedExceptionAction<String>)
                () -> {
                  var context = GSSManager.getInstance().createContext((GSSCredential) null);
                  context.acceptSecContext(token, 0, token.length);
                  return context.getSrcName().toString();
                });
  }

  private static void serveCall(TProtocol wire, String user) throws Exception {
    TMessage call = wire.readMessageBegin();
    Wire.Struct given = Wire.readStruct(wire), reply = new Wire.Struct();
    wire.readMessageEnd();
    try {
      Calls calls = BY_USER.computeIfAbsent(user.split("[/@]")[0], StandInGateway::connectedAs);
      reply.put(0, calls.answer(call.name, given));
    } catch (IOException error) {
      reply.put(1, new Wire.Struct().with(1, Bytes.toBytes(StringUtils.stringifyException(error))));
    }
    wire.writeMessageBegin(new TMessage(call.name, TMessageType.REPLY, call.seqid));
    Wire.write(wire, reply);
    wire.writeMessageEnd();
    wire.getTransport().flush();
  }

  private static Calls connectedAs(String user) {
    try {
      var self = UserGroupInformation.getLoginUser();
      var caller = user.isEmpty() ? self : UserGroupInformation.createProxyUser(user, self);
      return new Calls(ConnectionFactory.createConnection(SITE, User.create(caller)));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
