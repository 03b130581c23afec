// Package kafkaconn turns the settings into what every Kafka client needs to reach the brokers, and
// says why a handshake failed. It also has the one way to fetch commits and to read a range of offsets.
package kafkaconn

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

// dialTimeout covers the TLS handshake too.
const dialTimeout = 10 * time.Second

// Options returns options that several clients may share. The slice has no spare capacity.
func Options(cfg config.Kafka) ([]kgo.Opt, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return dial(ctx, cfg.Security.TLS, address)
		}),
		kgo.ClientID("tailrace"),
		kgo.DisableClientMetrics(),
		// New topics and partitions are found this often.
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.MetadataMaxAge(10 * time.Second),
	}
	if cfg.Security.Mechanism != "" {
		mechanism, err := newMechanism(cfg.Security)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return slices.Clip(options), nil
}

func dial(ctx context.Context, secure *config.TLS, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if secure == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: secure.Current()}).DialContext(ctx, "tcp", address)
}
