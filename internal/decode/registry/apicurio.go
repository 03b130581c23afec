package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"
)

type apicurio struct {
	client *sr.Client
	v3     bool
}

func (a apicurio) ping(ctx context.Context) error {
	var found struct{ Count int }
	return a.client.Do(ctx, http.MethodGet, "/search/artifacts", nil, &found)
}

func (a apicurio) byID(ctx context.Context, id ID) ([]document, error) {
	path := fmt.Sprintf("/ids/%sIds/%d", id.kind, id.number)
	found, err := a.get(ctx, path, path+"/references")
	return []document{found}, err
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
