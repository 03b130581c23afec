package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"
)

const nameContextAdvice = "end TAILRACE_SCHEMA_REGISTRY_URL with the context that the converter writes to, " +
	"as in /contexts/.name, or /contexts/:.: for the default one"

type confluent struct {
	client *sr.Client
	// contextIsKnown is set if all requests go to one context, in which an id needs no subject. The registry
	// would then answer a subject with "not found" unless the converter has the default naming strategy.
	contextIsKnown bool
}

func (c confluent) ping(ctx context.Context) error {
	var types []string
	return c.client.Do(ctx, http.MethodGet, "/schemas/types", nil, &types)
}

func (c confluent) byID(ctx context.Context, id ID) ([]document, error) {
	switch {
	case id.kind == guid:
		return c.byGUID(ctx, id)
	case c.contextIsKnown:
		found, err := c.byNumber(ctx, id, "")
		return []document{found}, err
	}
	var contexts []string
	err := c.client.Do(ctx, http.MethodGet, "/contexts", nil, &contexts)
	if err != nil && !isDeclined(err) {
		return nil, err
	}
	if len(contexts) > 1 {
		return c.searchContexts(ctx, id, contexts)
	}
	found, err := c.byNumber(ctx, id, id.subject.String())
	if errors.Is(classify(err), errNotFound) { // not every registry looks beyond the subject by itself
		found, err = c.byNumber(ctx, id, "")
	}
	return []document{found}, err
}

// searchContexts returns the schema from each context that has the id under a subject of the topic. Given the
// subject, the registry would search too. But it takes the first that it finds, and if it finds none, as a
// replica that lags does, it answers with whatever has that id in the default context.
func (c confluent) searchContexts(ctx context.Context, id ID, contexts []string) (candidates []document, _ error) {
	failure := errNotFound
	for _, name := range contexts {
		var subjects []string
		inContext := sr.WithParams(ctx, sr.Subject(qualify(name, "")), sr.ShowDeleted)
		err := c.client.Do(inContext, http.MethodGet, fmt.Sprintf("/schemas/ids/%d/subjects", id.number), nil, &subjects)
		if errors.Is(classify(err), errNotFound) {
			continue
		}
		if err != nil && !isDeclined(err) {
			return nil, err
		}
		at := slices.IndexFunc(subjects, id.subject.mayBe)
		if at < 0 {
			failure = fmt.Errorf("%w that this login may read, such as %q; %s", errContextUnknown, id.subject, nameContextAdvice)
			continue
		}
		found, err := c.byNumber(ctx, id, exactSubject(name, subjects[at]))
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, found)
	}
	if len(candidates) == 0 {
		return nil, failure
	}
	return candidates, nil
}

// exactSubject returns what to send so that the registry looks in one context alone.
func exactSubject(context, name string) string {
	if context == defaultContext {
		return ""
	}
	return qualify(context, name)
}

// byNumber sends the subject, unless it is empty.
func (c confluent) byNumber(ctx context.Context, id ID, subject string) (document, error) {
	var found sr.SubjectSchema
	err := c.client.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, fmt.Sprintf("/schemas/ids/%d", id.number), nil, &found)
	if err != nil {
		return document{}, err
	}
	inContext, _ := splitSubject(cmp.Or(found.Subject, subject)) // older registries do not say where they found it
	return documentOf(found.Schema, inContext)
}

// byGUID needs no subject, since a GUID is a hash of the schema. What its references name still depends on the context.
func (c confluent) byGUID(ctx context.Context, id ID) (candidates []document, _ error) {
	found, err := c.client.SchemaByGUID(ctx, id.String())
	if err != nil {
		return nil, err
	}
	var places []sr.ContextID
	if len(found.References) > 0 && !c.contextIsKnown {
		places, err = c.client.SchemaIDsByGUID(ctx, id.String())
		if err != nil && !isDeclined(err) {
			return nil, err
		}
	}
	if len(places) == 0 {
		places = []sr.ContextID{{Context: defaultContext}}
	}
	for _, place := range places {
		candidate, err := documentOf(found.Schema, place.Context)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, candidate)
	}
	return candidates, nil
}

func (c confluent) byReference(ctx context.Context, to reference) (document, error) {
	version, _ := strconv.Atoi(to.Version) // documentOf wrote it
	found, err := c.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), to.Artifact, version)
	if err != nil {
		return document{}, err
	}
	inContext, _ := splitSubject(to.Artifact)
	return documentOf(found.Schema, inContext)
}

// documentOf puts the references that name no context in the schema's own.
func documentOf(schema sr.Schema, inContext string) (document, error) {
	switch {
	case schema.Schema == "":
		return document{}, errNotARegistry
	case schema.Type != sr.TypeAvro:
		return document{}, fmt.Errorf("%w: the schema is of type %s; set the connector's converters to Avro or to JsonConverter", ErrSetup, schema.Type)
	}
	d := document{text: schema.Schema, context: cmp.Or(inContext, defaultContext)}
	for _, to := range schema.References {
		d.references = append(d.references, reference{Artifact: qualify(inContext, to.Subject), Version: strconv.Itoa(to.Version)})
	}
	return d, nil
}
