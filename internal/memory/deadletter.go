package memory

import (
	"slices"
	"time"

	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

const rejected = "rejected"

// death is an entry of x-death.
type death struct {
	queue, reason string
	table         map[string]any
}

func (q *queue) deadLetter(it *item, reason string) {
	q.report(Died, it, reason)
	to, set := q.settings.args[argDeadLetterExchange].(string)
	if !set {
		return
	}
	dead := q.withDeath(it, reason)
	dead.Exchange = to
	if key, set := q.settings.args[argDeadLetterKey].(string); set {
		dead.RoutingKey = key
		delete(dead.Headers, "CC")
	}
	taken := false
	for _, target := range q.broker.route(&dead.Publishing) {
		taken = !dead.wouldCycle(target.name) && target.enqueue(new(dead)) || taken
	}
	if !taken && q.settings.args[argDeadLetterStrategy] == "at-least-once" {
		_ = q.broker.unmodelled("how the queue %q keeps a dead letter that no queue takes", q.name)
	}
}

// withDeath returns a new item, whose headers record why it left the queue.
func (q *queue) withDeath(it *item, reason string) item {
	latest := death{q.name, reason, map[string]any{
		"queue": q.name, "reason": reason, "count": int64(1), "time": time.Now(),
		"exchange": it.Exchange, "routing-keys": routingKeys(&it.Publishing),
	}}
	if it.Expiration != "" {
		latest.table["original-expiration"] = it.Expiration
	}
	dead := item{Publishing: it.Publishing, deaths: []death{latest}}
	for _, d := range it.deaths {
		if d.queue == q.name && d.reason == reason {
			dead.deaths[0].table = wire.With(d.table, message.Headers{"count": d.table["count"].(int64) + 1})
		} else {
			dead.deaths = append(dead.deaths, d)
		}
	}
	var tables []any
	for _, d := range dead.deaths {
		tables = append(tables, d.table)
	}
	dead.Expiration, dead.Headers = "", wire.With(it.Headers, message.Headers{"x-death": tables})
	for field, value := range map[string]string{"queue": q.name, "reason": reason, "exchange": it.Exchange} {
		dead.Headers["x-last-death-"+field] = value
		if len(it.deaths) == 0 {
			dead.Headers["x-first-death-"+field] = value
		}
	}
	return dead
}

// wouldCycle reports whether the message has died in the queue before, with no
// rejection since. RabbitMQ drops such a message.
func (it *item) wouldCycle(queue string) bool {
	i := slices.IndexFunc(it.deaths, func(d death) bool { return d.queue == queue || d.reason == rejected })
	return i >= 0 && it.deaths[i].reason != rejected
}
