package config

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	prefix      = "TAILRACE_"
	topicAdvice = "a topic's name has up to 249 letters, digits, dots, underscores and hyphens"
)

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// environment reads variables by their names after the prefix, and gathers what is wrong with them.
type environment struct {
	values   map[string]string
	known    []string
	problems []error
	warnings []string
}

func newEnvironment(environ []string) *environment {
	env := &environment{values: map[string]string{}}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if name, ours := strings.CutPrefix(name, prefix); ours {
			env.values[name] = strings.TrimSpace(value)
		}
	}
	return env
}

// reject reports an invalid value, and quotes it. Use problemf for one that may hold a secret.
func (env *environment) reject(name, value, remedy string) {
	env.problems = append(env.problems, fmt.Errorf("%s%s=%q: %s", prefix, name, value, remedy))
}

// problemf reports a problem. The message must start with a setting's name, without the prefix.
func (env *environment) problemf(format string, args ...any) {
	env.problems = append(env.problems, fmt.Errorf(prefix+format, args...))
}

// warnf is problemf for what may be meant.
func (env *environment) warnf(format string, args ...any) {
	env.warnings = append(env.warnings, fmt.Sprintf(prefix+format, args...))
}

// verbatim reads a value in which quotes have a meaning. It treats an empty variable as unset, as templated manifests produce them.
func (env *environment) verbatim(name, fallback string) string {
	env.known = append(env.known, name)
	return cmp.Or(env.values[name], fallback)
}

// text refuses quotes and comments, which would otherwise become a part of a name, or keep a pattern from matching.
// It goes on without them, to avoid a second error about the same value.
func (env *environment) text(name, fallback string) string {
	value := env.verbatim(name, fallback)
	if comment := commentPattern.FindStringIndex(value); comment != nil {
		env.problemf("%s ends in a comment: put that on a line of its own, since Docker's --env-file passes it on", name)
		value = value[:comment[0]]
	}
	if isQuoted(value) {
		env.problemf("%s is in quotes: remove them; %s", name, quotesCause)
		value = strings.Trim(value, quotes)
	}
	return cmp.Or(value, fallback)
}

// choice reads one of the options, and returns it as it is spelled here. The first is the default.
func (env *environment) choice(name string, options ...string) string {
	value := env.text(name, options[0])
	option, err := oneOf(options...)(value)
	if err != nil {
		env.reject(name, value, err.Error())
	}
	return option
}

func (env *environment) list(name string) (items []string) {
	for item := range strings.SplitSeq(env.text(name, ""), ",") {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(address, "@/ ") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

func (env *environment) topics(name string) []string {
	topics := env.list(name)
	for _, topic := range topics {
		if !topicPattern.MatchString(topic) {
			env.reject(name, topic, topicAdvice+"; for a pattern, use TAILRACE_KAFKA_TOPICS_REGEX")
		}
	}
	return topics
}

// topicRegex reads a regular expression that must match the whole of a topic's name.
func (env *environment) topicRegex(name string) *regexp.Regexp {
	value := env.text(name, "")
	if value == "" {
		return nil
	}
	// It is compiled alone first, since wrapping would make an invalid one like "a)|(b" valid.
	pattern, err := regexp.Compile(value)
	if err == nil {
		pattern, err = regexp.Compile("^(?:" + value + ")$")
	}
	if err != nil {
		env.reject(name, value, "use a regular expression in RE2 syntax ("+err.Error()+")")
		return nil
	}
	if hasSeparator(value) {
		env.reject(name, value, "this is one regular expression, and no topic's name has a comma or a space: separate alternatives with | alone")
	}
	return pattern
}

// hasSeparator reports whether a regular expression has a literal comma or space, as a list that was given in its place has.
func hasSeparator(expression string) bool {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	return err == nil && hasLiteralSeparator(parsed)
}

func hasLiteralSeparator(expression *syntax.Regexp) bool {
	if expression.Op == syntax.OpLiteral {
		return strings.ContainsAny(string(expression.Rune), ", ")
	}
	return slices.ContainsFunc(expression.Sub, hasLiteralSeparator)
}

// secureURL reads an address that credentials are sent to. Its error does not quote it, in case it holds some.
func (env *environment) secureURL(name string) *url.URL {
	value := env.text(name, "")
	if value == "" {
		return nil
	}
	address, err := url.Parse(value)
	if err != nil || !isSecure(address) {
		env.problemf("%s must be an https URL without credentials; http is for loopback only", name)
		return nil
	}
	return address
}

func isHTTP(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func isSecure(address *url.URL) bool {
	host := address.Hostname()
	if host == "" || address.User != nil {
		return false
	}
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	return address.Scheme == "https" || address.Scheme == "http" && loopback
}

func (env *environment) duration(name, fallback string, least time.Duration) time.Duration {
	value := env.text(name, fallback)
	d, valid := parseDuration(value)
	if !valid || d < least {
		env.reject(name, value, fmt.Sprintf("use a duration with its unit, such as %s, of at least %s", fallback, least))
	}
	return d
}

func (env *environment) integer(name, fallback string, least int) int {
	value := env.text(name, fallback)
	n, valid := parseWhole(value)
	if !valid || n < int64(least) || n > math.MaxInt {
		env.reject(name, value, fmt.Sprintf("use a whole number of at least %d, without separators", least))
	}
	return int(n)
}

func (env *environment) size(name, fallback string, least int64) int64 {
	value := env.text(name, fallback)
	size, valid := parseSize(value)
	if !valid || size < least {
		env.reject(name, value, fmt.Sprintf("use a size such as %s, of at least %d bytes", fallback, least))
		return 0
	}
	return size
}
