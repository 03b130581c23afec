package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"
)

type confluent struct{ client *sr.Client }

func (c confluent) ping(ctx context.Context) error {
	var types []string
	return c.client.Do(ctx, http.MethodGet, "/schemas/types", nil, &types)
}

func (c confluent) byID(ctx context.Context, id ID) (document, error) {
	if id.kind == guid {
		found, err := c.client.SchemaByGUID(ctx, id.String())
		return documentOf(found.Schema, err)
	}
	return documentOf(c.client.SchemaByID(ctx, int(id.number)))
}

func (c confluent) byReference(ctx context.Context, to reference) (document, error) {
	version, _ := strconv.Atoi(to.Version) // documentOf wrote it
	found, err := c.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), to.Artifact, version)
	return documentOf(found.Schema, err)
}

func documentOf(schema sr.Schema, err error) (document, error) {
	switch {
	case err != nil:
		return document{}, err
	case schema.Schema == "":
		return document{}, errNotARegistry
	case schema.Type != sr.TypeAvro:
		return document{}, fmt.Errorf("%w: the schema is of type %s; set the connector's converters to Avro or to JsonConverter", ErrSetup, schema.Type)
	}
	d := document{text: schema.Schema}
	for _, to := range schema.References {
		d.references = append(d.references, reference{Artifact: to.Subject, Version: strconv.Itoa(to.Version)})
	}
	return d, nil
}

type apicurio struct {
	client *sr.Client
	v3     bool
}

func (a apicurio) ping(ctx context.Context) error {
	var found struct{ Count int }
	return a.client.Do(ctx, http.MethodGet, "/search/artifacts", nil, &found)
}

func (a apicurio) byID(ctx context.Context, id ID) (document, error) {
	path := fmt.Sprintf("/ids/%sIds/%d", id.kind, id.number)
	return a.get(ctx, path, path+"/references")
}

func (a apicurio) byReference(ctx context.Context, to reference) (document, error) {
	path := fmt.Sprintf("/groups/%s/artifacts/%s/versions/%s", url.PathEscape(to.Group), url.PathEscape(to.Artifact), url.PathEscape(to.Version))
	if a.v3 {
		return a.get(ctx, path+"/content", path+"/references")
	}
	return a.get(ctx, path, path+"/references")
}

func (a apicurio) get(ctx context.Context, contentPath, referencesPath string) (document, error) {
	var text []byte
	if err := a.client.Do(ctx, http.MethodGet, contentPath, nil, &text); err != nil {
		return document{}, err
	}
	var references []struct{ GroupID, ArtifactID, Version string }
	err := a.client.Do(ctx, http.MethodGet, referencesPath, nil, &references)
	d := document{text: string(text)}
	for _, to := range references {
		d.references = append(d.references, reference{cmp.Or(to.GroupID, "default"), to.ArtifactID, to.Version})
	}
	return d, err
}
