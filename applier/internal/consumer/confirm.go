package consumer

import (
	"context"
	"fmt"
	"time"

	"tailrace/applier/internal/barrier"
	"tailrace/internal/retry"
)

// countSpacing is the least time between two counts of partitions, so that many busy tables share each.
const countSpacing = 20 * time.Millisecond

// Topics tells how topics are partitioned. barrier.Kafka implements it, and the simulation has a model.
type Topics interface {
	CountPartitions(ctx context.Context, topics []string) (map[string]barrier.Count, error)
	NewFinder(topic string) barrier.Finder
}

// isConfirmed reports whether the barriers were looked for after the partition's oldest batch was fetched.
// Otherwise that batch may have records from after partitions were added. It needs Consumer.mu.
func (p *partition) isConfirmed() bool {
	order := p.order()
	return order == nil || p.queue[0].lastPoll <= order.confirmedPoll
}

// startConfirming returns the look for new barriers in the table's topics. It needs c.mu.
func (c *Consumer) startConfirming(t *table, writable []*partition) (confirm func()) {
	// neededPolls has the poll that each topic's count must be newer than.
	neededPolls := map[*topicOrder]uint64{}
	for _, p := range writable {
		b := p.queue[0]
		b.sealed = true // or a busy partition would never be confirmed
		if !p.isConfirmed() {
			neededPolls[p.order()] = max(neededPolls[p.order()], b.lastPoll)
		}
	}
	for _, order := range t.orders {
		if order.isRelistDue() {
			neededPolls[order] = max(neededPolls[order], order.confirmedPoll)
		}
	}
	return func() {
		for order, poll := range neededPolls {
			if err := c.confirm(order, poll); err != nil {
				c.failUnlessDone(c.alive, err)
				return
			}
		}
	}
}

func (c *Consumer) confirm(order *topicOrder, neededPoll uint64) error {
	what := fmt.Sprintf("count the partitions of topic %q", order.topic)
	err := c.opts.Kafka.Do(c.alive, what, func(ctx context.Context) error { return c.countPartitions(ctx, order, neededPoll) })
	if err != nil {
		return err
	}
	c.mu.Lock()
	partitions := order.partitions
	countedPoll := order.countedPoll
	relist := order.isRelistDue()
	c.mu.Unlock()

	limits, changed, err := order.finder.Look(c.alive, partitions, relist)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	order.confirmedPoll = countedPoll
	if changed {
		order.limits = limits
	}
	if relist {
		c.noteLongWait(order)
	}
	return nil
}

// countPartitions makes sure that the topic was counted after the given poll. One request counts every
// topic that has records waiting, so a table often finds that another has asked for it.
func (c *Consumer) countPartitions(ctx context.Context, order *topicOrder, neededPoll uint64) error {
	c.countMu.Lock()
	defer c.countMu.Unlock()
	c.mu.Lock()
	isFresh := order.countedPoll >= neededPoll
	c.mu.Unlock()
	if isFresh {
		return nil
	}
	if err := retry.Sleep(ctx, time.Until(c.countedAt.Add(countSpacing))); err != nil {
		return err
	}
	c.countedAt = time.Now()

	orders, poll := c.ordersToCount(order)
	var topics []string
	for topic := range orders {
		topics = append(topics, topic)
	}
	counts, err := c.opts.Topics.CountPartitions(ctx, topics)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, counted := range orders {
		if count := counts[topic]; count.Err == nil {
			counted.partitions = max(counted.partitions, count.Partitions)
			counted.countedPoll = poll
		}
	}
	return counts[order.topic].Err
}

// ordersToCount returns the given topic and all with records that are newer than their count, and the latest poll.
func (c *Consumer) ordersToCount(needed *topicOrder) (orders map[string]*topicOrder, poll uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	orders = map[string]*topicOrder{needed.topic: needed}
	for _, p := range c.partitions {
		order := p.order()
		if order != nil && len(p.queue) > 0 && p.queue[len(p.queue)-1].lastPoll > order.countedPoll {
			orders[p.Topic] = order
		}
	}
	return orders, c.polls
}
