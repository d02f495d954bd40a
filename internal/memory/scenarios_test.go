package memory_test

var scenarios = []struct {
	name string
	run  func(*world)
}{
	{"direct and fanout", directAndFanout},
	{"topic", topicRouting},
	{"headers", headersRouting},
	{"exchange to exchange", exchangeToExchange},
	{"alternate exchange and CC", alternateAndCC},
	{"properties", properties},
	{"direct reply-to", directReplyTo},
	{"refusals", refusals},
	{"purge and delete", purgeAndDelete},
	{"temporary queues", temporaryQueues},

	{"prefetch and round robin", prefetchAndRoundRobin},
	{"single active consumer", singleActive},
	{"classic requeue", requeueOrder(nil, "a* b* c* d")},
	{"quorum requeue", requeueOrder(args{"x-queue-type": "quorum"}, "b*1 a*1 c*1 d")},
	{"quorum requeue with no limit", requeueOrder(args{"x-queue-type": "quorum", "x-delivery-limit": int64(-1)}, "c*1 d b*1 a*1")},
	{"delivery limit", deliveryLimit},
	{"priorities", priorities},
	{"max length", maxLength},
	{"expiry", expiry},
	{"x-death", xDeath},
	{"dead-letter cycle", deadLetterCycle},

	{"container retries in place", retries("in-place")},
	{"container retries in a queue", retries("queue")},
	{"container parks before the delivery limit", parksBeforeLimit},
	{"container rejects to a dead-letter exchange", rejects},
	{"container answers requests", answers},
	{"container stops", stops},
}

// since4 are the scenarios in which RabbitMQ 3 behaves otherwise.
var since4 = []string{"quorum requeue", "quorum requeue with no limit", "delivery limit", "x-death"}
