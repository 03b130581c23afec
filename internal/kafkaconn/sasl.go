package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"tailrace/config"
	"tailrace/internal/clientauth"
)

// newMechanism asks for its credentials at each login, so that rotated ones are picked up.
func newMechanism(s config.Security) (sasl.Mechanism, error) {
	scramAuth := func(context.Context) (scram.Auth, error) {
		user, password := s.Login()
		return scram.Auth{User: user, Pass: password}, nil
	}
	switch s.Mechanism {
	case "PLAIN":
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			user, password := s.Login()
			return plain.Auth{User: user, Pass: password}, nil
		}), nil
	case "SCRAM-SHA-256":
		return scram.Sha256(scramAuth), nil
	case "SCRAM-SHA-512":
		return scram.Sha512(scramAuth), nil
	case "OAUTHBEARER":
		tokens := clientauth.NewTokenSource(s.OAuth, "TAILRACE_KAFKA_OAUTH")
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := tokens.Current(ctx)
			if failure, ok := errors.AsType[*clientauth.TokenError](err); ok {
				return oauth.Auth{}, &explainedError{text: failure.Error(), permanent: failure.Permanent}
			}
			return oauth.Auth{Token: token, Extensions: s.OAuth.Extensions}, err
		}), nil
	case "AWS_MSK_IAM":
		return newIAM(s.AWS)
	}
	return nil, fmt.Errorf("%q is not a SASL mechanism that Tailrace has: see docs/kafka.md", s.Mechanism)
}

func newIAM(cfg config.AWS) (sasl.Mechanism, error) {
	const userAgent = "tailrace" // the default would send the host's name
	if !cfg.DefaultChain {
		return aws.ManagedStreamingIAM(func(context.Context) (aws.Auth, error) {
			id, secret, sessionToken := cfg.Key()
			return aws.Auth{AccessKey: id, SecretKey: secret, SessionToken: sessionToken, UserAgent: userAgent}, nil
		}), nil
	}
	chain, err := awsconfig.LoadDefaultConfig(context.Background())
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w; check AWS_PROFILE and the files in ~/.aws", err)
	}
	var workedOnce atomic.Bool
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		found, err := chain.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Auth{}, &explainedError{permanent: !workedOnce.Load(), text: fmt.Sprintf("AWS's default chain gave no credentials (%v): "+
				"give the process a role or a profile, or set TAILRACE_KAFKA_AWS_ACCESS_KEY_ID and its secret instead", err)}
		}
		workedOnce.Store(true)
		return aws.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: userAgent}, nil
	}), nil
}
