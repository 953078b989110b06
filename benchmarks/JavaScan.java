import java.util.Arrays;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** Given qualifiers and tables, counts the starts with HBase's own client. Prints the seconds too. */
public class JavaScan {
  public static void main(String[] arguments) throws Exception {
    byte[] family = Bytes.toBytes("info");
    var starts =
        new SingleColumnValueFilter(
            family, Bytes.toBytes("en"), CompareOperator.EQUAL, Bytes.toBytes("start"));
    starts.setFilterIfMissing(true);
    Scan scan = new Scan().setCaching(5000).setCacheBlocks(false).setFilter(starts);
    for (String name : arguments[0].split(",")) scan.addColumn(family, Bytes.toBytes(name));

    try (Connection hbase = ConnectionFactory.createConnection()) {
      long began = System.nanoTime(), rows = 0;
      for (String name : Arrays.copyOfRange(arguments, 1, arguments.length)) {
        try (var scanner = hbase.getTable(TableName.valueOf(name)).getScanner(new Scan(scan))) {
          while (scanner.next() != null) rows++;
        }
      }
      System.out.println(rows + " " + (System.nanoTime() - began) / 1e9);
    }
  }
}
