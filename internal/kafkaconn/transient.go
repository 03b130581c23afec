package kafkaconn

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// alsoTransient are errors that the client does not call retriable. They include those of a
// rebalance, after which it joins the group again, and a refused login, which Explain judges first.
var alsoTransient = []error{
	context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF,
	kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.BrokerNotAvailable,
	kerr.SaslAuthenticationFailed,
}

// IsTransient reports whether trying a Kafka request again may get past err.
func IsTransient(err error) bool {
	_, isNetworkError := errors.AsType[net.Error](err)
	if isNetworkError || kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err) {
		return true
	}
	return slices.ContainsFunc(alsoTransient, func(transient error) bool { return errors.Is(err, transient) })
}
