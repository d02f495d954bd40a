import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.tools.json.JSONWriter;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Messages in the forms that Spring AMQP's converters and post-processors give them. */
final class Samples {
    private static final String TEXT = "你好, café";

    /** A name is a body and then any steps, as in json+batch+gzip. */
    static Message named(String name) throws IOException {
        String[] steps = name.split("\\+");
        Message m = body(steps[0]);
        for (int i = 1; i < steps.length; i++) {
            m = steps[i].equals("batch") ? batchOfThree(m) : compressed(m, steps[i]);
        }
        return m;
    }

    private static Message body(String name) throws IOException {
        switch (name) {
            case "text":
                return text(TEXT, "UTF-8");
            case "GB18030":
            case "UTF-16":
                return text(TEXT, name);
            case "ISO-8859-1":
                return text("café", name);
            case "quoted":
                return new Message(json("java.lang.String").build(), new JSONWriter().write(TEXT).getBytes(UTF_8));
            case "json":
                return object("com.example.Order", Map.of("item", "胡萝卜", "count", 3, "note", "unknown to Go"));
            case "price":
                return object("com.example.Price", Map.of("item", "胡萝卜", "cents", 120));
            case "bare":
                return new Message(new BasicProperties(), body("json").body);
            case "headers":
                return new Message(plain("text/plain").headers(everyHeaderType()).build(), TEXT.getBytes(UTF_8));
            case "serialized":
                ByteArrayOutputStream bytes = new ByteArrayOutputStream();
                try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
                    out.writeObject(new HashMap<>(Map.of("item", "carrot")));
                }
                return new Message(plain("application/x-java-serialized-object").build(), bytes.toByteArray());
            default:
                throw new IllegalArgumentException(name);
        }
    }

    private static BasicProperties.Builder plain(String contentType) {
        return new BasicProperties.Builder().contentType(contentType).deliveryMode(2).priority(0);
    }

    static BasicProperties.Builder json(String typeId) {
        return plain("application/json").contentEncoding("UTF-8").headers(Map.of("__TypeId__", typeId));
    }

    private static Message text(String text, String charset) throws IOException {
        return new Message(plain("text/plain").contentEncoding(charset).build(), text.getBytes(charset));
    }

    private static Message object(String typeId, Map<String, Object> fields) {
        return new Message(json(typeId).build(), new JSONWriter().write(fields).getBytes(UTF_8));
    }

    private static Map<String, Object> everyHeaderType() {
        Map<String, Object> h = new HashMap<>();
        h.put("array", List.of(1, "two"));
        h.put("bool", true);
        h.put("byte", (byte) -8);
        h.put("bytes", new byte[] {1, 2});
        h.put("decimal", new BigDecimal("-12.34"));
        h.put("double", 2.5d);
        h.put("float", 1.5f);
        h.put("int", -32);
        h.put("long", 1L << 40);
        h.put("short", (short) -16);
        h.put("string", "兔");
        h.put("table", Map.of("inner", true));
        h.put("time", new Date(1_700_000_000_000L));
        h.put("void", null);
        return h;
    }

    private static Message batchOfThree(Message m) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        for (int i = 0; i < 3; i++) {
            out.writeInt(m.body.length);
            out.write(m.body);
        }
        return new Message(with(m, Map.of("springBatchFormat", "lengthHeader4", "amqp_batchSize", 3)).build(), bytes.toByteArray());
    }

    private static Message compressed(Message m, String format) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream out = compressor(format, bytes)) {
            out.write(m.body);
        }
        String encoding = format + ", " + m.properties.getContentEncoding();
        return new Message(with(m, Map.of("springAutoDecompress", true)).contentEncoding(encoding).build(), bytes.toByteArray());
    }

    private static OutputStream compressor(String format, OutputStream into) throws IOException {
        switch (format) {
            case "gzip":
                return new GZIPOutputStream(into);
            case "deflate":
                return new DeflaterOutputStream(into);
            case "zip":
                ZipOutputStream zip = new ZipOutputStream(into);
                zip.putNextEntry(new ZipEntry("amqp"));
                return zip;
            default:
                throw new IllegalArgumentException(format);
        }
    }

    private static BasicProperties.Builder with(Message m, Map<String, Object> more) {
        Map<String, Object> headers = new HashMap<>(more);
        if (m.properties.getHeaders() != null) {
            headers.putAll(m.properties.getHeaders());
        }
        return m.properties.builder().headers(headers);
    }
}
