import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.*;

/** Thrift values as plain Java ones, so that no generated classes are needed. */
final class Wire {
  /** A struct's fields by number. */
  static final class Struct extends HashMap<Integer, Object> {
    Struct with(int field, Object value) {
      put(field, value);
      return this;
    }

    byte[] bytes(int field) {
      return (byte[]) get(field);
    }

    @SuppressWarnings("unchecked")
    <T> List<T> list(int field) {
      return (List<T>) getOrDefault(field, List.of());
    }
  }

  static Struct readStruct(TProtocol in) throws TException {
    Struct struct = new Struct();
    in.readStructBegin();
    for (TField field; (field = in.readFieldBegin()).type != TType.STOP; in.readFieldEnd()) {
      struct.put((int) field.id, read(in, field.type));
    }
    in.readStructEnd();
    return struct;
  }

  private static Object read(TProtocol in, byte type) throws TException {
    switch (type) {
      case TType.BOOL:
        return in.readBool();
      case TType.I32:
        return in.readI32();
      case TType.STRUCT:
        return readStruct(in);
      case TType.STRING:
        ByteBuffer buffer = in.readBinary();
        byte[] bytes = new byte[buffer.remaining()];
        buffer.get(bytes);
        return bytes;
      case TType.LIST:
        TList header = in.readListBegin();
        List<Object> items = new ArrayList<>();
        while (items.size() < header.size) items.add(read(in, header.elemType));
        in.readListEnd();
        return items;
      default:
        TProtocolUtil.skip(in, type);
        return null;
    }
  }

  static void write(TProtocol out, Object value) throws TException {
    if (value instanceof byte[] bytes) out.writeBinary(ByteBuffer.wrap(bytes));
    else if (value instanceof Long number) out.writeI64(number);
    else if (value instanceof Integer number) out.writeI32(number);
    else if (value instanceof Boolean truth) out.writeBool(truth);
    else if (value instanceof Struct struct) {
      out.writeStructBegin(new TStruct());
      for (var field : struct.entrySet()) {
        if (field.getValue() == null) continue;
        out.writeFieldBegin(new TField("", typeOf(field.getValue()), field.getKey().shortValue()));
        write(out, field.getValue());
        out.writeFieldEnd();
      }
      out.writeFieldStop();
      out.writeStructEnd();
    } else if (value instanceof List<?> items) {
      byte type = items.isEmpty() ? TType.STRUCT : typeOf(items.get(0));
      out.writeListBegin(new TList(type, items.size()));
      for (Object item : items) write(out, item);
      out.writeListEnd();
    } else {
      Map<?, ?> structsByName = (Map<?, ?>) value;
      out.writeMapBegin(new TMap(TType.STRING, TType.STRUCT, structsByName.size()));
      for (var entry : structsByName.entrySet()) {
        write(out, entry.getKey());
        write(out, entry.getValue());
      }
      out.writeMapEnd();
    }
  }

  private static byte typeOf(Object value) {
    if (value instanceof byte[]) return TType.STRING;
    if (value instanceof Long) return TType.I64;
    if (value instanceof Integer) return TType.I32;
    if (value instanceof Boolean) return TType.BOOL;
    if (value instanceof Struct) return TType.STRUCT;
    return value instanceof List ? TType.LIST : TType.MAP;
  }
}
