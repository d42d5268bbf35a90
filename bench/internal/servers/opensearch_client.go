package servers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/quorate/quorate/bench/internal/load"
)

// openSearchClient keeps values as stored scripts, which are part of the cluster
// state and are not compiled. It calls only the first node that it is given.
type openSearchClient struct {
	url       string
	transport *http.Transport
}

func dialOpenSearch(urls []string) (Client, error) {
	return openSearchClient{urls[0], &http.Transport{MaxIdleConnsPerHost: load.Clients, DisableCompression: true}}, nil
}

// Prepare lifts the limit on waiting writes of scripts, past which OpenSearch backs off for seconds.
func (c openSearchClient) Prepare(ctx context.Context) error {
	const unlimited = `{"persistent": {"cluster_manager.throttling.thresholds.put-script.value": -1}}`
	_, err := callOpenSearch[struct{}](ctx, c, http.MethodPut, "/_cluster/settings", []byte(unlimited))
	return err
}

type storedScript struct {
	Script struct {
		Lang   string `json:"lang"`
		Source string `json:"source"`
	} `json:"script"`
}

func callOpenSearch[Reply any](ctx context.Context, c openSearchClient, method, path string, body []byte) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return reply, errors.Join(err, fmt.Errorf("%s %s: %s: %.300s", method, path, response.Status, data))
	}
	err = json.Unmarshal(data, &reply)
	return reply, err
}

func (c openSearchClient) Put(ctx context.Context, key, value string) error {
	var stored storedScript
	stored.Script.Lang, stored.Script.Source = "painless", value
	body, _ := json.Marshal(stored)
	reply, err := callOpenSearch[struct{ Acknowledged bool }](ctx, c, http.MethodPut, "/_scripts/"+key, body)
	if err == nil && !reply.Acknowledged {
		err = errors.New("the write was not acknowledged")
	}
	return err
}

func (c openSearchClient) Get(ctx context.Context, key string) (string, error) {
	stored, err := callOpenSearch[storedScript](ctx, c, http.MethodGet, "/_scripts/"+key, nil)
	return stored.Script.Source, err
}

type openSearchState struct {
	Leader   string `json:"cluster_manager_node"`
	Nodes    map[string]struct{ Name string }
	Metadata struct {
		Coordination struct {
			Term   uint64
			Voters []string `json:"last_committed_config"`
		} `json:"cluster_coordination"`
	}
}

func (c openSearchClient) View(ctx context.Context) (View, error) {
	self, err := callOpenSearch[struct{ Name string }](ctx, c, http.MethodGet, "/", nil)
	if err != nil {
		return View{}, err
	}
	state, err := callOpenSearch[openSearchState](ctx, c, http.MethodGet, "/_cluster/state?local=true", nil)
	coordination := state.Metadata.Coordination
	absent := func(id string) bool { return state.Nodes[id].Name == "" }
	whole := state.Leader != "" && len(coordination.Voters) >= 3 && !slices.ContainsFunc(coordination.Voters, absent)
	return View{Leads: state.Nodes[state.Leader].Name == self.Name, Whole: whole, Term: coordination.Term}, err
}

func (c openSearchClient) Close() { c.transport.CloseIdleConnections() }
