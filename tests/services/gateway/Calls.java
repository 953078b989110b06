import java.io.IOException;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.util.Bytes;

/** The calls of Thrift 1 that ebbline and its tests make. Numbers are the IDL's field ids. */
final class Calls {
  private final Connection hbase;
  private final Map<Integer, ResultScanner> scanners = new ConcurrentHashMap<>();
  private final AtomicInteger lastScanner = new AtomicInteger();

  Calls(Connection hbase) {
    this.hbase = hbase;
  }

  Object answer(String call, Wire.Struct given) throws IOException {
    try (Admin admin = hbase.getAdmin()) {
      if (call.equals("getTableNames")) {
        return Arrays.stream(admin.listTableNames()).map(TableName::getName).toList();
      }
      if (given.get(1) instanceof Integer id) return onScanner(call, id, given);
      try (Table table = hbase.getTable(TableName.valueOf(given.bytes(1)))) {
        return onTable(call, table, admin, given);
      }
    }
  }

  private Object onScanner(String call, int id, Wire.Struct given) throws IOException {
    if (!scanners.containsKey(id)) throw new IOException("no such scanner");
    if (call.equals("scannerGetList")) return rows(scanners.get(id).next((int) given.get(2)));
    scanners.remove(id).close();
    return null;
  }

  private Object onTable(String call, Table table, Admin admin, Wire.Struct given)
      throws IOException {
    TableName name = table.getName();
    switch (call) {
      case "enableTable" -> admin.enableTable(name);
      case "disableTable" -> admin.disableTable(name);
      case "deleteTable" -> admin.deleteTable(name);
      case "createTable" -> admin.createTable(described(name, given.list(2)));
      case "mutateRows" -> mutate(table, given.list(2));
      case "isTableEnabled" -> {
        return admin.isTableEnabled(name);
      }
      case "getColumnDescriptors" -> {
        return families(table.getDescriptor());
      }
      case "getTableRegions" -> {
        return hbase.getRegionLocator(name).getAllRegionLocations().stream()
            .map(HRegionLocation::getRegion)
            .map(each -> new Wire.Struct().with(1, each.getStartKey()).with(3, each.getRegionId()))
            .toList();
      }
      case "getRowsWithColumns" -> {
        return rows(table.get(gets(given.list(2), given.list(3))));
      }
      case "scannerOpenWithScan" -> {
        int id = lastScanner.incrementAndGet();
        scanners.put(id, table.getScanner(scan((Wire.Struct) given.get(2))));
        return id;
      }
      default -> throw new IOException("The stand-in gateway lacks " + call);
    }
    return null;
  }

  private static TableDescriptor described(TableName name, List<Wire.Struct> families) {
    var table = TableDescriptorBuilder.newBuilder(name);
    for (var family : families) {
      table.setColumnFamily(
          ColumnFamilyDescriptorBuilder.newBuilder(CellUtil.parseColumn(family.bytes(1))[0])
              .setMaxVersions((int) family.get(2))
              .setBloomFilterType(BloomType.valueOf(Bytes.toString(family.bytes(5))))
              .setBlockCacheEnabled((boolean) family.get(8))
              .build());
    }
    return table.build();
  }

  private static Map<byte[], Wire.Struct> families(TableDescriptor table) {
    Map<byte[], Wire.Struct> families = new LinkedHashMap<>();
    for (var family : table.getColumnFamilies()) {
      byte[] bloom = Bytes.toBytes(family.getBloomFilterType().name());
      families.put(
          Bytes.toBytes(family.getNameAsString() + ":"),
          new Wire.Struct().with(5, bloom).with(8, family.isBlockCacheEnabled()));
    }
    return families;
  }

  private static void mutate(Table table, List<Wire.Struct> batch) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (var row : batch) {
      Put put = new Put(row.bytes(1));
      for (var cell : row.<Wire.Struct>list(2)) {
        byte[][] column = CellUtil.parseColumn(cell.bytes(2));
        if (Boolean.TRUE.equals(cell.get(1))) {
          table.delete(new Delete(row.bytes(1)).addColumns(column[0], column[1]));
        } else {
          put.addColumn(column[0], column[1], cell.bytes(3));
        }
      }
      if (!put.isEmpty()) puts.add(put);
    }
    table.put(puts);
  }

  private static List<Get> gets(List<byte[]> keys, List<byte[]> columns) {
    List<Get> gets = keys.stream().map(Get::new).toList();
    for (byte[] name : columns) {
      byte[][] column = CellUtil.parseColumn(name);
      gets.forEach(get -> get.addColumn(column[0], column[1]));
    }
    return gets;
  }

  private static Scan scan(Wire.Struct given) throws IOException {
    Scan scan = new Scan().setCacheBlocks((boolean) given.getOrDefault(10, true));
    if (given.containsKey(1)) scan.withStartRow(given.bytes(1));
    if (given.containsKey(2)) scan.withStopRow(given.bytes(2));
    if (given.containsKey(5)) scan.setCaching((int) given.get(5));
    if (given.containsKey(6)) scan.setFilter(new ParseFilter().parseFilterString(given.bytes(6)));
    for (byte[] name : given.<byte[]>list(4)) {
      byte[][] column = CellUtil.parseColumn(name);
      if (column.length == 1) scan.addFamily(column[0]);
      else scan.addColumn(column[0], column[1]);
    }
    return scan;
  }

  private static List<Wire.Struct> rows(Result[] found) {
    List<Wire.Struct> rows = new ArrayList<>();
    for (Result row : found) {
      if (row.isEmpty()) continue;
      Map<byte[], Wire.Struct> cells = new LinkedHashMap<>();
      for (Cell cell : row.rawCells()) {
        cells.put(
            Bytes.add(CellUtil.cloneFamily(cell), new byte[] {':'}, CellUtil.cloneQualifier(cell)),
            new Wire.Struct().with(1, CellUtil.cloneValue(cell)).with(2, cell.getTimestamp()));
      }
      rows.add(new Wire.Struct().with(1, row.getRow()).with(2, cells));
    }
    return rows;
  }
}
