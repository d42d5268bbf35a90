package gce_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/option"

	"github.com/quorate/quorate/cloud"
	"github.com/quorate/quorate/cloud/gce"
	"github.com/quorate/quorate/cloud/internal/cloudtest"
)

// instance is what a filter sees of one, and its network interfaces as JSON.
type instance struct {
	status, zone, cluster, role, nics string
}

var fleet = []instance{
	{"RUNNING", "europe-west1-b", "shop", "voter", `{"networkIP": "192.0.2.1", "accessConfigs": [{"natIP": "203.0.113.9"}]}, {"networkIP": "198.51.100.1"}`},
	{"TERMINATED", "europe-west1-b", "shop", "voter", `{"networkIP": "192.0.2.2"}`},
	{"STAGING", "europe-west1-b", "shop", "voter", `{"networkIP": "192.0.2.3"}`},
	{"RUNNING", "europe-west1-c", "shop", "", `{"networkIP": "192.0.2.4", "ipv6Address": "2001:db8::4"}`},
	{"RUNNING", "europe-west1-c", "shop-2", "voter", `{"networkIP": "192.0.2.5"}`},
	{"RUNNING", "europe-west1-d", "shop", "data", `{"stackType": "IPV6_ONLY", "ipv6Address": "2001:db8:0:0:0:0:0:6"}`},
	{"RUNNING", "europe-west1-d", "shop", "voter", ``},
}

// term is the part of the filter syntax that the SDK documents for "equals" and "is defined".
var term = regexp.MustCompile(`\(([\w.-]+)(?: = "([^"]+)"|:\*)\) ?`)

func (i instance) matches(filter string) bool {
	fields := map[string]string{"status": i.status, "labels.cluster": i.cluster, "labels.role": i.role}
	for _, match := range term.FindAllStringSubmatch(filter, -1) {
		if field := fields[match[1]]; field == "" || match[2] != "" && field != match[2] {
			return false
		}
	}
	return true
}

// aggregatedList gives one instance on each page, or else a zone with no results.
func aggregatedList(w http.ResponseWriter, r *http.Request) {
	filter := r.FormValue("filter")
	switch {
	case r.Header.Get("Authorization") != "Bearer token":
		refuse(401, "authError")(w, r)
		return
	case r.URL.Path != "/compute/v1/projects/shop-prod/aggregated/instances":
		refuse(404, "notFound")(w, r)
		return
	case term.ReplaceAllString(filter, "") != "" || r.FormValue("returnPartialSuccess") != "true":
		refuse(400, "invalid")(w, r)
		return
	}
	at, _ := strconv.Atoi(r.FormValue("pageToken"))
	i, scoped, next := fleet[at], `"warning": {"code": "NO_RESULTS_ON_PAGE"}`, ""
	if i.matches(filter) {
		scoped = fmt.Sprintf(`"instances": [{"id": "%d", "status": %q, "networkInterfaces": [%s]}]`, at, i.status, i.nics)
	}
	if at+1 < len(fleet) {
		next = fmt.Sprintf(`, "nextPageToken": "%d"`, at+1)
	}
	fmt.Fprintf(w, `{"kind": "compute#instanceAggregatedList", "items": {"zones/%s": {%s}}%s}`, i.zone, scoped, next)
}

func refuse(status int, reason string) http.HandlerFunc {
	return cloudtest.Reply(status, fmt.Sprintf(
		`{"error": {"code": %d, "message": "the API's words", "errors": [{"domain": "global", "reason": %q, "message": "more"}]}}`, status, reason))
}

type fixedToken struct{ err error }

func (f fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: "token"}, f.err
}

func credentials(err error) *auth.Credentials {
	return auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: fixedToken{err}})
}

// connect gives the SDK a fixed token and a local endpoint, so it looks for nothing itself.
func connect(t *testing.T, api http.HandlerFunc, config cloud.Config, credentialsErr error) *cloud.Provider {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	p, err := gce.New("shop-prod", credentials(credentialsErr), config, option.WithEndpoint(server.URL+"/compute/v1/"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var shop = []string{"192.0.2.1", "192.0.2.4", "[2001:db8::6]"}

func TestOnlyRunningInstancesWithTheLabelsAndZonesAreListed(t *testing.T) {
	type tags = map[string]string
	for name, test := range map[string]struct {
		config cloud.Config
		hosts  []string
	}{
		"one label":  {cloudtest.Shop(), shop},
		"two labels": {cloud.Config{Tags: tags{"cluster": "shop", "role": "voter"}}, shop[:1]},
		"any value":  {cloud.Config{Tags: tags{"cluster": "shop", "role": ""}}, []string{shop[0], shop[2]}},
		"zones":      {cloud.Config{Tags: tags{"cluster": "shop"}, Zones: []string{"europe-west1-c", "europe-west1-d"}}, shop[1:]},
	} {
		t.Run(name, func(t *testing.T) {
			cloudtest.Want{Hosts: test.hosts}.Check(t, connect(t, aggregatedList, test.config, nil))
		})
	}
}

func TestAnUnreachableZoneMattersOnlyIfItIsWanted(t *testing.T) {
	api := cloudtest.Reply(200, `{"unreachables": ["zones/c"], "items": {
		"zones/a": {"instances": [{"networkInterfaces": [{"networkIP": "192.0.2.1"}]}, null]},
		"zones/b": {"warning": {"code": "UNREACHABLE"}}}}`)
	config := cloudtest.Shop()
	cloudtest.Want{Hosts: shop[:1], Says: []string{`["b" "c"]`}}.Check(t, connect(t, api, config, nil))
	config.Zones = []string{"a"}
	cloudtest.Want{Hosts: shop[:1]}.Check(t, connect(t, api, config, nil))
}

func TestFailuresNameTheWayOut(t *testing.T) {
	type want = cloudtest.Want
	for name, test := range map[string]struct {
		api  http.HandlerFunc
		want want
	}{
		"bad token":     {refuse(401, "authError"), want{Is: cloud.ErrCredentials, Says: []string{"service account", "the API's words"}}},
		"no role":       {refuse(403, "forbidden"), want{Is: cloud.ErrPermission, Says: []string{"compute.instances.list"}}},
		"no scope":      {refuse(403, "insufficientPermissions"), want{Is: cloud.ErrPermission, Says: []string{"compute-ro"}}},
		"API off":       {refuse(403, "accessNotConfigured"), want{Is: cloud.ErrPermission, Says: []string{"enable"}}},
		"throttled 403": {refuse(403, "rateLimitExceeded"), want{Is: cloud.ErrThrottled, Says: []string{"less often"}}},
		"throttled 429": {refuse(429, ""), want{Is: cloud.ErrThrottled, Says: []string{"less often"}}},
		"no project":    {refuse(404, "notFound"), want{Says: []string{"project's id"}}},
		"gateway":       {cloudtest.Reply(502, "<html>\nBad Gateway"), want{Says: []string{"502"}}},
		"cut short":     {cloudtest.Reply(200, `{"items": {`), want{Says: []string{"unexpected end"}}},
	} {
		t.Run(name, func(t *testing.T) { test.want.Check(t, connect(t, test.api, cloudtest.Shop(), nil)) })
	}
	t.Run("no credentials", func(t *testing.T) {
		want{Is: cloud.ErrCredentials, Says: []string{"GOOGLE_APPLICATION_CREDENTIALS", "revoked"}}.Check(t, connect(t, aggregatedList, cloudtest.Shop(), errors.New("revoked")))
	})
	t.Run("hung", func(t *testing.T) {
		config := cloudtest.Shop()
		config.Timeout = 50 * time.Millisecond
		want{Says: []string{"within 50ms"}}.Check(t, connect(t, cloudtest.Hang, config, nil))
	})
}

func TestALabelCannotChangeTheFilter(t *testing.T) {
	for _, labels := range []map[string]string{{"cluster": `shop") OR (name = "x`}, {"a b": ""}, {"cluster": "Shop"}} {
		_, err := gce.New("shop-prod", credentials(nil), cloud.Config{Tags: labels}, option.WithEndpoint("http://127.0.0.1:0/"))
		if err == nil || !strings.Contains(err.Error(), "lower-case") {
			t.Errorf("%q: got %v", labels, err)
		}
	}
}
