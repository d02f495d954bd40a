import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.LongString;
import com.rabbitmq.tools.json.JSONReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.zip.GZIPInputStream;

/** A message, read by the rules of Spring AMQP's wire format. */
final class Message {
    final BasicProperties properties;
    final byte[] body;

    Message(BasicProperties properties, byte[] body) {
        this.properties = properties;
        this.body = body;
    }

    private Object header(String name) {
        return properties.getHeaders() == null ? null : properties.getHeaders().get(name);
    }

    /** Inflates the body, splits it if it is a batch, and decodes each part's charset. */
    List<String> values() throws IOException {
        byte[] bytes = body;
        String charset = properties.getContentEncoding();
        if (Boolean.TRUE.equals(header("springAutoDecompress")) && charset.startsWith("gzip, ")) {
            bytes = new GZIPInputStream(new ByteArrayInputStream(bytes)).readAllBytes();
            charset = charset.substring("gzip, ".length());
        }
        if (!"lengthHeader4".equals(String.valueOf(header("springBatchFormat")))) {
            return List.of(new String(bytes, charset));
        }
        List<String> values = new ArrayList<>();
        for (ByteBuffer rest = ByteBuffer.wrap(bytes); rest.hasRemaining(); ) {
            byte[] part = new byte[rest.getInt()];
            rest.get(part);
            values.add(new String(part, charset));
        }
        if (((Number) header("amqp_batchSize")).intValue() != values.size()) {
            throw new IOException("amqp_batchSize is not " + values.size());
        }
        return values;
    }

    /** Shows one of the values, parsed if the content type is JSON. */
    String describe(String value) {
        String type = properties.getContentType();
        return type + " " + (type.equals("application/json") ? typed(new JSONReader().read(value)) : value);
    }

    String summary() {
        return "encoding=" + properties.getContentEncoding() + " mode=" + properties.getDeliveryMode()
                + " id=" + properties.getMessageId() + " type=" + header("__TypeId__");
    }

    /** Shows a value with its Java class, and a table with its keys sorted. */
    static String typed(Object value) {
        if (value instanceof Map) {
            Map<Object, String> sorted = new TreeMap<>();
            ((Map<?, ?>) value).forEach((k, v) -> sorted.put(k, typed(v)));
            return sorted.toString();
        } else if (value instanceof List) {
            return ((List<?>) value).stream().map(Message::typed).collect(Collectors.toList()).toString();
        } else if (value instanceof byte[]) {
            return "bytes" + Arrays.toString((byte[]) value);
        } else if (value instanceof Date) {
            return "Date:" + ((Date) value).toInstant();
        } else if (value instanceof LongString) {
            return "String:" + value;
        }
        return value == null ? "null" : value.getClass().getSimpleName() + ":" + value;
    }
}
