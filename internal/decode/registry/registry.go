// Package registry fetches Avro schemas through Confluent's API or Apicurio's own, and keeps them.
package registry

import (
	"context"
	"crypto/tls"
	"encoding/json"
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
	"tailrace/internal/decode/avro"
)

// Errors that are not the fault of the record that named the schema.
var (
	ErrUnreachable = errors.New("the schema registry is not answering")
	ErrSetup       = errors.New("the settings do not allow the record to be read")
)

var (
	errNotFound     = errors.New("the registry does not have it")
	errLoginRefused = fmt.Errorf("%w: the registry refuses the login", ErrSetup)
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
	mutex               sync.Mutex
	schemas             map[ID]*avro.Schema
}

// api is one of the ways to ask a registry.
type api interface {
	ping(ctx context.Context) error
	byID(ctx context.Context, id ID) (document, error)
	byReference(ctx context.Context, to reference) (document, error)
}

type document struct {
	text       string
	references []reference
}

type reference struct{ Group, Artifact, Version string }

var apicurioPath = regexp.MustCompile(`/apis/(registry|ccompat)/v\d+$`)

// New does no I/O.
func New(cfg config.Registry) *Registry {
	r := &Registry{cfg: cfg, schemas: map[ID]*avro.Schema{}}
	if len(cfg.URLs) == 0 {
		return r
	}
	path := apicurioPath.FindString(cfg.URLs[0])
	if strings.HasPrefix(path, "/apis/registry/") {
		r.apicurio = apicurio{newClient(cfg, cfg.URLs), !strings.HasSuffix(path, "/v2")}
		return r
	}
	r.confluent = confluent{newClient(cfg, cfg.URLs)}
	if path != "" { // Apicurio's imitation of Confluent's API cannot find global ids
		var urls []string
		for _, url := range cfg.URLs {
			urls = append(urls, apicurioPath.ReplaceAllString(url, "/apis/registry/v2"))
		}
		r.apicurio = apicurio{newClient(cfg, urls), false}
	}
	return r
}

func newClient(cfg config.Registry, urls []string) *sr.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: cfg.Roots, MinVersion: tls.VersionTLS12}
	options := []sr.ClientOpt{
		sr.URLs(urls...), sr.UserAgent("tailrace"), sr.HTTPClient(&http.Client{Transport: transport, Timeout: timeout}),
		sr.PreReq(func(request *http.Request) error {
			request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json, */*")
			if cfg.User != "" {
				request.SetBasicAuth(cfg.Login())
			}
			return nil
		}),
	}
	client, _ := sr.NewClient(options...) // it fails only without a URL or an HTTP client
	return client
}

// Ping tries the registry, if one is set.
func (r *Registry) Ping(ctx context.Context) (err error) {
	if r.confluent != nil {
		err = classify(r.confluent.ping(ctx))
	} else if r.apicurio != nil {
		err = classify(r.apicurio.ping(ctx))
	}
	if errors.Is(err, errNotFound) {
		return errNotARegistry
	}
	if err == nil {
		r.cfg.Password.NoteAccepted()
	}
	return err
}

// Schema returns the same pointer for an id each time. An error that is neither ErrUnreachable nor
// ErrSetup is the fault of the record.
func (r *Registry) Schema(ctx context.Context, id ID) (*avro.Schema, error) {
	r.mutex.Lock()
	schema := r.schemas[id]
	r.mutex.Unlock()
	if schema != nil {
		return schema, nil
	}
	texts, err := r.fetch(ctx, id)
	if errors.Is(err, errLoginRefused) && r.cfg.Password.MayBeRotating() {
		return nil, fmt.Errorf("schema %s: %w: it refuses a login that worked before, as it would while "+
			"TAILRACE_SCHEMA_REGISTRY_PASSWORD_FILE is being rotated", id, ErrUnreachable)
	}
	if err == nil {
		r.cfg.Password.NoteAccepted()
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

func resolve(ctx context.Context, from api, id ID) (texts []string, _ error) {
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
					return fmt.Errorf("the registry lacks %.200q, to which it refers", to.Artifact)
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
	root, err := from.byID(ctx, id)
	if err != nil {
		return nil, classify(err)
	}
	err = add(root)
	return texts, err
}

var errNotARegistry = fmt.Errorf("%w: what answers at TAILRACE_SCHEMA_REGISTRY_URL is not a schema registry; "+
	"Apicurio's URL ends with /apis/registry/v2 or /apis/registry/v3", ErrSetup)

// classify turns a request's error into ErrUnreachable, ErrSetup or errNotFound. It quotes no response, which
// a proxy might fill with the request's credentials.
func classify(err error) error {
	if err == nil || errors.Is(err, ErrSetup) {
		return err
	}
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		switch status := response.StatusCode; {
		case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
			return fmt.Errorf("%w: HTTP %d from TAILRACE_SCHEMA_REGISTRY_URL", ErrUnreachable, status)
		case status == http.StatusUnauthorized || status == http.StatusForbidden:
			return fmt.Errorf("%w with HTTP %d; check TAILRACE_SCHEMA_REGISTRY_USER, TAILRACE_SCHEMA_REGISTRY_PASSWORD "+
				"and that user's right to read schemas", errLoginRefused, status)
		case status == http.StatusNotFound && lacksSchema(response):
			return errNotFound
		default:
			return fmt.Errorf("%w (HTTP %d)", errNotARegistry, status)
		}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w; check the host in TAILRACE_SCHEMA_REGISTRY_URL, and name a private authority in TAILRACE_SCHEMA_REGISTRY_CA_FILE", ErrSetup, untrusted)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%w: TAILRACE_SCHEMA_REGISTRY_URL begins with https, and the server speaks plain HTTP", ErrSetup)
	}
	_, malformed := errors.AsType[*json.SyntaxError](err)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	if malformed || mistyped {
		return errNotARegistry
	}
	return fmt.Errorf("%w: %w; check TAILRACE_SCHEMA_REGISTRY_URL", ErrUnreachable, err)
}

// lacksSchema tells a registry's own "not found" from that of a wrong path, which must not send
// good events to the dead-letter topic.
func lacksSchema(response *sr.ResponseError) bool {
	var apicurio struct{ Name string }
	_ = json.Unmarshal(response.Raw, &apicurio) // any other body has no name
	return response.ErrorCode/100 == http.StatusNotFound ||
		strings.HasSuffix(apicurio.Name, "NotFoundException") && apicurio.Name != "NotFoundException"
}
