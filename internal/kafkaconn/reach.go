package kafkaconn

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/config"
)

// Reach returns nil as soon as one of the brokers lets Tailrace in. Its error is for Explain.
//
// A broker hangs up on a client with the wrong protocol, and so does a proxy whose broker is still
// starting. Reach tells them apart by asking the same port what it does speak, without credentials.
func Reach(ctx context.Context, cfg config.Kafka) error {
	options, err := Options(cfg)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(cfg.Brokers))
	for _, address := range cfg.Brokers {
		if !strings.Contains(address, ":") {
			address += ":9092"
		}
		go func() { results <- port{address, cfg.Security, options}.reach(ctx) }()
	}
	var worst error
	for range cfg.Brokers {
		permanent, err := Explain(<-results)
		if err == nil {
			cfg.Security.NoteAccepted()
			return nil
		}
		if worst == nil || permanent {
			worst = err
		}
	}
	return worst
}

type port struct {
	address  string
	security config.Security
	options  []kgo.Opt
}

func (p port) reach(ctx context.Context) error {
	err := p.logIn(ctx)
	if !hungUp(err) {
		return err
	}
	var remedy string
	secure := p.security.TLS
	switch {
	case p.speaksKafka(ctx, secure):
		// The broker may have come up since the first attempt.
		err = p.logIn(ctx)
		if !hungUp(err) {
			return err
		}
		remedy = "it wants a login: set TAILRACE_KAFKA_SASL_MECHANISM"
		if p.security.Mechanism != "" {
			remedy = "it refused the login: " + checkLogin
		}
	case secure != nil && p.speaksKafka(ctx, nil):
		remedy = turnOffTLS
	case secure == nil && p.speaksTLS(ctx):
		remedy = turnOnTLS
	default:
		return fmt.Errorf("%s hung up, as it would while its broker starts, or if it wants a client certificate: %w", p.address, err)
	}
	return &explainedError{permanent: true, text: p.address + " hung up, because " + remedy}
}

func hungUp(err error) bool {
	hangUps := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(hangUps, func(kind error) bool { return errors.Is(err, kind) })
}

// logIn makes one attempt, since the client's retries would end in a time-out that hides the cause.
func (p port) logIn(ctx context.Context) error {
	client, err := kgo.NewClient(append(p.options, kgo.SeedBrokers(p.address))...)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.SeedBrokers()[0].Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	return err
}

// speaksKafka asks for the broker's versions. Before a login, a broker answers that only once, and
// a client would already have asked.
func (p port) speaksKafka(ctx context.Context, secure *config.TLS) bool {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := dial(ctx, secure, p.address)
	if err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	const correlationID = 0x7a11
	request := kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ApiVersionsRequest{}, correlationID)
	if _, err := conn.Write(request); err != nil {
		return false
	}
	var reply struct{ Size, CorrelationID int32 }
	err = binary.Read(conn, binary.BigEndian, &reply)
	return err == nil && reply.CorrelationID == correlationID
}

func (p port) speaksTLS(ctx context.Context) bool {
	conn, err := dial(ctx, &config.TLS{}, p.address)
	if err == nil {
		_ = conn.Close()
		return true
	}
	alert, _ := errors.AsType[*net.OpError](err)
	sentAlert := alert != nil && alert.Op == "remote error"
	return sentAlert || is[*tls.CertificateVerificationError](err)
}
