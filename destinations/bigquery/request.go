package bigquery

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"tailrace/cdc"
	"tailrace/destinations/internal/mergesql"
)

// post is jobs.query, with the statement's parameters. The generated client would scan a batch's
// rows again at each of four levels of nesting, which takes several times as long as encoding them.
func (d *destination) post(ctx context.Context, query *rest.QueryRequest, s statement) (*rest.QueryResponse, error) {
	body, err := requestBody(query, s)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.queriesURL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := d.httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := googleapi.CheckResponse(response); err != nil {
		return nil, err
	}
	var reply rest.QueryResponse
	return &reply, json.NewDecoder(response.Body).Decode(&reply)
}

func requestBody(query *rest.QueryRequest, s statement) ([]byte, error) {
	head, err := query.MarshalJSON()
	if err != nil || len(s.parameters) == 0 {
		return head, err
	}
	parameters, err := json.Marshal(s.parameters)
	var comma []byte
	if s.lines != nil {
		comma = []byte(",")
	}
	return slices.Concat(bytes.TrimSuffix(head, []byte("}")), []byte(`,"parameterMode":"NAMED","queryParameters":`),
		bytes.TrimSuffix(parameters, []byte("]")), comma, s.lines, []byte("]}")), err
}

// asParameter returns the JSON of the parameter `lines`, or nil if that would take more than limit bytes.
func asParameter(staging mergesql.Staging, rows []cdc.Row, limit int64) []byte {
	least := int64(mergesql.LeastJSONSize(rows))
	if least > limit {
		return nil
	}
	b := append(make([]byte, 0, min(2*least, limit)),
		`{"name":"lines","parameterType":{"type":"ARRAY","arrayType":{"type":"STRING"}},"parameterValue":{"arrayValues":[`...)
	for line := range encodeLines(staging, rows) {
		b = append(b, `{"value":`...)
		b = append(b, line...)
		b = append(b, "},"...)
		if int64(len(b)) > limit {
			return nil
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), "]}}"...)
}
