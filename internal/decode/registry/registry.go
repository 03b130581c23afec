// Package registry fetches Avro schemas through Confluent's API or Apicurio's own, and keeps them.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"tailrace/config"
	"tailrace/internal/clientauth"
	"tailrace/internal/decode/avro"
)

const (
	maxCached     = 10_000
	maxReferences = 500
	timeout       = 10 * time.Second
)

// Registry is safe for concurrent use.
type Registry struct {
	cfg config.Registry
	// confluent is nil if the URL is that of Apicurio's own API, and apicurio if it is not Apicurio's.
	confluent, apicurio api
	// tokens is nil without OAuth.
	tokens *clientauth.TokenSource
	lag    *lagWaiter

	mutex   sync.Mutex
	schemas map[ID]*avro.Schema
}

// api is one of the ways to ask a registry.
type api interface {
	ping(ctx context.Context) error
	// byID returns a document for each context in which the id may be meant, and at least one.
	byID(ctx context.Context, id ID) ([]document, error)
	byReference(ctx context.Context, to reference) (document, error)
}

type document struct {
	text       string
	references []reference
	// context is the name of Confluent's context, or empty.
	context string
}

type reference struct{ Group, Artifact, Version string }

var (
	apicurioPath       = regexp.MustCompile(`/apis/(registry|ccompat)/v\d+$`)
	contextPath        = regexp.MustCompile(`/contexts/[^/]+$`)
	defaultContextPath = regexp.MustCompile(`/contexts/(\.|:\.:)$`)
)

// New does no I/O.
func New(cfg config.Registry) *Registry {
	r := &Registry{cfg: cfg, schemas: map[ID]*avro.Schema{}, lag: newLagWaiter()}
	if len(cfg.URLs) == 0 {
		return r
	}
	if cfg.OAuth != nil {
		r.tokens = clientauth.NewTokenSource(*cfg.OAuth, "TAILRACE_SCHEMA_REGISTRY_OAUTH")
	}
	path := apicurioPath.FindString(cfg.URLs[0])
	switch {
	case path == "":
		// A path without a context means the default one already, and a last dot would be cleaned out of the path.
		client := r.newClient(replaceInAll(cfg.URLs, defaultContextPath, ""))
		r.confluent = confluent{client: client, contextIsKnown: contextPath.MatchString(cfg.URLs[0])}
	case strings.HasPrefix(path, "/apis/registry/"):
		r.apicurio = apicurio{client: r.newClient(cfg.URLs), v3: !strings.HasSuffix(path, "/v2")}
	default: // Apicurio's imitation of Confluent's API has one context, and cannot find global ids
		r.confluent = confluent{client: r.newClient(cfg.URLs), contextIsKnown: true}
		r.apicurio = apicurio{client: r.newClient(replaceInAll(cfg.URLs, apicurioPath, "/apis/registry/v2"))}
	}
	return r
}

func replaceInAll(urls []string, pattern *regexp.Regexp, replacement string) (replaced []string) {
	for _, url := range urls {
		replaced = append(replaced, pattern.ReplaceAllString(url, replacement))
	}
	return replaced
}

func (r *Registry) newClient(urls []string) *sr.Client {
	httpClient := &http.Client{Transport: clientauth.Transport(r.cfg.TLS), Timeout: timeout}
	// It fails only without a URL or an HTTP client.
	client, _ := sr.NewClient(sr.URLs(urls...), sr.UserAgent("tailrace"), sr.HTTPClient(httpClient), sr.PreReq(r.addHeaders))
	return client
}

// Ping tries the registry, if one is set.
func (r *Registry) Ping(ctx context.Context) error {
	target := cmp.Or(r.confluent, r.apicurio)
	if target == nil {
		return nil
	}
	err := r.withLogin(func() error { return classify(target.ping(ctx)) })
	if errors.Is(err, errNotFound) {
		return errNotARegistry
	}
	return err
}

// Schema returns the same pointer for an id each time. If the registry lacks the id, it may wait for
// a replica to catch up. An error that is neither ErrUnreachable nor ErrSetup is the fault of the record.
func (r *Registry) Schema(ctx context.Context, id ID) (*avro.Schema, error) {
	r.mutex.Lock()
	schema := r.schemas[id]
	r.mutex.Unlock()
	if schema != nil {
		return schema, nil
	}
	var texts []string
	fetch := func() (err error) {
		texts, err = r.fetch(ctx, id)
		return err
	}
	err := r.lag.outwait(ctx, id, func() error { return r.withLogin(fetch) })
	if err == nil {
		schema, err = avro.Parse(texts[len(texts)-1], texts[:len(texts)-1])
	}
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", id, err)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.schemas) >= maxCached {
		clear(r.schemas)
	}
	if r.schemas[id] == nil {
		r.schemas[id] = schema
	}
	return r.schemas[id], nil
}

// fetch returns the schema's text last, after those that it refers to.
func (r *Registry) fetch(ctx context.Context, id ID) ([]string, error) {
	if id.kind == short || id.kind == long {
		if r.cfg.IDs == "global" || r.cfg.IDs == "content" {
			id.kind = idKind(r.cfg.IDs)
		}
	}
	switch {
	case len(r.cfg.URLs) == 0:
		return nil, fmt.Errorf("%w: it is framed as Avro, and TAILRACE_SCHEMA_REGISTRY_URL is not set", ErrSetup)
	case r.confluent != nil && (id.kind == short || id.kind == content || id.kind == guid):
		return resolve(ctx, r.confluent, id)
	case id.kind == guid:
		return nil, fmt.Errorf("%w: the id is Confluent's, and TAILRACE_SCHEMA_REGISTRY_URL is Apicurio's", ErrSetup)
	case r.apicurio == nil:
		return nil, fmt.Errorf("%w: the id is one that only Apicurio has; end TAILRACE_SCHEMA_REGISTRY_URL with /apis/registry/v2 or /apis/registry/v3", ErrSetup)
	case id.kind == content || id.kind == global:
		return resolve(ctx, r.apicurio, id)
	}
	return r.fetchByEitherID(ctx, id.number)
}

// fetchByEitherID tries a number as a content id and as a global id. That needs no setting as long as
// only one of them exists, or both name the same schema.
func (r *Registry) fetchByEitherID(ctx context.Context, number uint64) (found []string, _ error) {
	for _, kind := range []idKind{content, global} {
		texts, err := resolve(ctx, r.apicurio, ID{kind: kind, number: number})
		switch {
		case errors.Is(err, errNotFound):
		case err != nil:
			return nil, err
		case found != nil && !slices.Equal(found, texts):
			return nil, fmt.Errorf("%w: the number is a content id and also the global id of another schema; set TAILRACE_SCHEMA_REGISTRY_IDS "+
				"to what the converter writes, by default global in Apicurio 2 and content in Apicurio 3", ErrSetup)
		default:
			found = texts
		}
	}
	if found == nil {
		return nil, errNotFound
	}
	return found, nil
}

// resolve fetches a schema with its references. Several contexts may have the id, as long as they agree.
func resolve(ctx context.Context, from api, id ID) (found []string, _ error) {
	candidates, err := from.byID(ctx, id)
	if err != nil {
		return nil, classify(err)
	}
	for _, candidate := range candidates {
		texts, err := withReferences(ctx, from, candidate)
		if err != nil {
			return nil, err
		}
		if found != nil && !slices.Equal(found, texts) {
			return nil, fmt.Errorf("%w: the contexts %.200q and %.200q have different schemas with this id for the topic; %s",
				ErrSetup, candidates[0].context, candidate.context, nameContextAdvice)
		}
		found = texts
	}
	return found, nil
}

func withReferences(ctx context.Context, from api, root document) (texts []string, _ error) {
	seen := map[reference]bool{}
	var add func(document) error
	add = func(d document) error {
		for _, to := range d.references {
			if seen[to] {
				continue
			}
			seen[to] = true
			if len(seen) > maxReferences {
				return fmt.Errorf("it has more than %d references", maxReferences)
			}
			referred, err := from.byReference(ctx, to)
			if err != nil {
				// Not errNotFound: the id itself was found.
				if err = classify(err); errors.Is(err, errNotFound) {
					return fmt.Errorf("%w, %.200q", errLacksReference, to.Artifact)
				}
				return err
			}
			if err := add(referred); err != nil {
				return err
			}
		}
		texts = append(texts, d.text)
		return nil
	}
	err := add(root)
	return texts, err
}
