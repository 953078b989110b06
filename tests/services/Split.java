import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/** Splits a table's one region in the middle of its keys, which Thrift 1 has no call for. */
public class Split {
  public static void main(String[] arguments) throws Exception {
    TableName table = TableName.valueOf(arguments[0]);
    try (var hbase = ConnectionFactory.createConnection()) {
      byte[] region = hbase.getAdmin().getRegions(table).get(0).getRegionName();
      hbase.getAdmin().splitRegionAsync(region, new byte[] {(byte) 0x80}).get();
    }
  }
}
