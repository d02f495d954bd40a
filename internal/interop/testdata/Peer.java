import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import com.rabbitmq.client.ShutdownSignalException;
import com.rabbitmq.tools.json.JSONReader;
import com.rabbitmq.tools.json.JSONWriter;
import java.io.IOException;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Map;
import java.util.Scanner;
import java.util.TreeMap;

/**
 * The Java side of the tests. It obeys one command from each line of its input, and prints a line
 * for each thing that it receives.
 */
public final class Peer {
    private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

    private final Channel channel;

    private Peer(Channel channel) {
        this.channel = channel;
    }

    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("SPRINGHARE_BROKER"));
        factory.setAutomaticRecoveryEnabled(false);
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.confirmSelect();
            channel.basicQos(1);
            Peer peer = new Peer(channel);
            for (Scanner input = new Scanner(System.in, UTF_8); input.hasNextLine(); ) {
                String[] words = input.nextLine().split(" ");
                peer.obey(words[0], words[1], Arrays.copyOfRange(words, 2, words.length));
            }
        }
    }

    private void obey(String command, String queue, String[] args) throws Exception {
        switch (command) {
            case "send":
                publish(queue, Samples.named(args[0]));
                channel.waitForConfirmsOrDie();
                break;
            case "read":
                consume(queue, false, m -> m.values().forEach(value -> OUT.println(m.describe(value))));
                break;
            case "headers":
                consume(queue, false, m -> OUT.println(Message.typed(m.properties.getHeaders())));
                break;
            case "properties":
                consume(queue, false, m -> OUT.println(m.summary()));
                break;
            case "call":
                call(queue, args[0], args[1], args[2]);
                break;
            case "serve":
                consume(queue, false, this::answer);
                break;
            case "work":
                consume(queue, false, m -> OUT.println(m.values().get(0)));
                break;
            default:
                throw new IllegalArgumentException(command);
        }
    }

    /** Sends an order to be priced, known by its correlation id or else by its message id. */
    private void call(String queue, String replyQueue, String replyTo, String knownBy) throws IOException {
        consume(replyQueue, true, m -> OUT.println(m.properties.getCorrelationId() + " " + m.describe(m.values().get(0))));
        Message request = Samples.named("json");
        BasicProperties.Builder properties = request.properties.builder().replyTo(replyTo).messageId("message-1");
        if (knownBy.equals("correlation-id")) {
            properties.correlationId("call-1");
        }
        publish(queue, new Message(properties.build(), request.body));
    }

    private void answer(Message request) throws IOException {
        Map<?, ?> order = (Map<?, ?>) new JSONReader().read(request.values().get(0));
        Map<String, Object> price = new TreeMap<>(Map.of("item", order.get("item"), "cents", 40 * (Integer) order.get("count")));
        BasicProperties properties = Samples.json("com.example.Price").correlationId(request.properties.getCorrelationId()).build();
        publish(request.properties.getReplyTo(), new Message(properties, new JSONWriter().write(price).getBytes(UTF_8)));
    }

    private void publish(String queue, Message m) throws IOException {
        channel.basicPublish("", queue, m.properties, m.body);
    }

    private interface Handler {
        void handle(Message m) throws Exception;
    }

    private void consume(String queue, boolean autoAck, Handler handler) throws IOException {
        channel.basicConsume(queue, autoAck, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(String tag, Envelope envelope, BasicProperties properties, byte[] body) throws IOException {
                try {
                    handler.handle(new Message(properties, body));
                } catch (Exception e) {
                    OUT.println("failed: " + e);
                }
                if (!autoAck) {
                    channel.basicAck(envelope.getDeliveryTag(), false);
                }
            }

            @Override
            public void handleShutdownSignal(String tag, ShutdownSignalException e) {
                if (!e.isInitiatedByApplication()) {
                    OUT.println("disconnected: " + e + ", because " + e.getCause());
                }
            }
        });
    }
}
