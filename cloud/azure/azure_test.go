package azure_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azurecloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/quorate/quorate/cloud"
	"github.com/quorate/quorate/cloud/azure"
	"github.com/quorate/quorate/cloud/internal/cloudtest"
)

const (
	machines = "/subscriptions/s/resourceGroups/shop/providers/Microsoft.Compute/virtualMachines"
	sets     = "/subscriptions/s/resourceGroups/shop/providers/Microsoft.Compute/virtualMachineScaleSets"
	// The interfaces are in a resource group of their own.
	nics = "/subscriptions/s/resourceGroups/net/providers/Microsoft.Network/networkInterfaces"
)

// manager is a Resource Manager: a handler for each path, in lower case.
type manager map[string]http.HandlerFunc

func (m manager) set(path string, handler http.HandlerFunc) { m[strings.ToLower(path)] = handler }

func (m manager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch handler := m[strings.ToLower(r.URL.Path)]; {
	case r.Header.Get("Authorization") != "Bearer token":
		refuse(401, "InvalidAuthenticationToken")(w, r)
	case r.Method != http.MethodGet || r.FormValue("api-version") == "":
		refuse(400, "BadRequest")(w, r)
	case handler == nil:
		refuse(404, "ResourceNotFound")(w, r)
	default:
		handler(w, r)
	}
}

func refuse(status int, code string) http.HandlerFunc {
	return cloudtest.Reply(status, fmt.Sprintf(`{"error": {"code": %q, "message": "the API's words"}}`, code))
}

// pages serves one item on each.
func pages(items ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		at, _ := strconv.Atoi(query.Get("$skiptoken"))
		fmt.Fprintf(w, `{"value": [%s]`, items[at])
		if query.Set("$skiptoken", strconv.Itoa(at+1)); at+1 < len(items) {
			fmt.Fprintf(w, `, "nextLink": "https://%s%s?%s"`, r.Host, r.URL.Path, query.Encode())
		}
		fmt.Fprint(w, "}")
	}
}

func view(power string) string {
	return `{"statuses": [{"code": "ProvisioningState/succeeded"}, {"code": "PowerState/` + power + `"}]}`
}

func nic(vm string, primary bool, ip string) string {
	return fmt.Sprintf(`{"properties": {"virtualMachine": {"id": %q}, "primary": %v, "ipConfigurations": [
		{"properties": {"primary": false, "privateIPAddress": "198.51.100.1"}}, {"properties": {"primary": true, "privateIPAddress": %q}}]}}`, vm, primary, ip)
}

// machine adds an ordinary machine at 192.0.2.n, and returns its entry in the list.
func (m manager) machine(n int, power, zone, tags, set string) string {
	name := fmt.Sprint("vm", n)
	m.set(machines+"/"+name+"/instanceView", cloudtest.Reply(200, view(power)))
	m.set(nics+"/"+name, cloudtest.Reply(200, nic(machines+"/"+name, true, fmt.Sprint("192.0.2.", n))))
	return fmt.Sprintf(`{"name": %q, "zones": [%s], "tags": {%s}, "properties": {%s "networkProfile": {"networkInterfaces": [
		{"id": "%s/other", "properties": {"primary": false}}, {"id": "%[5]s/%[1]s", "properties": {"primary": true}}]}}}`, name, zone, tags, set, nics)
}

func group() manager {
	const tag, uniform = `"cluster": "shop"`, sets + "/uniform/virtualMachines"
	m := manager{}
	m.set(machines, pages(
		m.machine(1, "running", `"1"`, `"Cluster": "shop", "role": "voter"`, ""),
		m.machine(2, "deallocated", `"1"`, tag, ""),
		m.machine(3, "running", `"1"`, `"cluster": "Shop"`, ""),
		m.machine(4, "running", "", tag, ""),
		m.machine(5, "running", `"2"`, "", `"virtualMachineScaleSet": {"id": "`+strings.ToUpper(sets)+`/flexible"},`),
		`{"name": "deleted", "tags": {`+tag+`}}, {"name": "bare"}, null`,
	))
	m.set(sets, pages(
		`{"id": "`+sets+`/flexible", "name": "flexible", "tags": {`+tag+`}, "properties": {"orchestrationMode": "Flexible"}}`,
		`{"id": "`+sets+`/uniform", "name": "uniform", "tags": {`+tag+`}, "properties": {"orchestrationMode": "Uniform"}}`,
		`{"id": "`+sets+`/web", "name": "web"}`,
	))
	m.set(sets+"/flexible/virtualMachines", refuse(400, "OperationNotAllowed"))
	m.set(sets+"/web/virtualMachines", refuse(500, "NotToBeAsked"))
	m.set(uniform, func(w http.ResponseWriter, r *http.Request) {
		member := func(n int, zone, power string) string {
			state := "null"
			if r.FormValue("$expand") == "instanceView" {
				state = view(power)
			}
			return fmt.Sprintf(`{"id": "%s/%d", "zones": [%q], "properties": {"instanceView": %s}}`, uniform, n, zone, state)
		}
		pages(member(6, "2", "running"), member(7, "2", "stopped"), member(8, "3", "running"))(w, r)
	})
	owner := strings.ToUpper(uniform)
	m.set(sets+"/uniform/networkInterfaces", pages(
		nic(owner+"/6", false, "198.51.100.6"), nic(owner+"/6", true, "192.0.2.6"), nic(owner+"/7", true, "192.0.2.7"),
		`{"properties": {"virtualMachine": {"id": "`+owner+`/8"}, "ipConfigurations": [{"properties": {"privateIPAddress": "192.0.2.8"}}]}}`,
	))
	return m
}

type fixedToken struct{ err error }

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "token", ExpiresOn: time.Now().Add(time.Hour)}, f.err
}

// connect gives the SDK a fixed token and a local endpoint, so it looks for nothing itself.
func connect(t *testing.T, api http.Handler, config cloud.Config, credentialsErr error) *cloud.Provider {
	server := httptest.NewTLSServer(api)
	t.Cleanup(server.Close)
	p, err := azure.New(azure.Group{Subscription: "s", Name: "shop"}, fixedToken{credentialsErr}, config, &arm.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: server.Client(), Retry: policy.RetryOptions{RetryDelay: time.Millisecond},
		Cloud: azurecloud.Configuration{Services: map[azurecloud.ServiceName]azurecloud.ServiceConfiguration{
			azurecloud.ResourceManager: {Endpoint: server.URL, Audience: server.URL},
		}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func hosts(numbers ...int) (all []string) {
	for _, n := range numbers {
		all = append(all, fmt.Sprint("192.0.2.", n))
	}
	return all
}

func TestRunningMachinesAreListedAloneAndInBothKindsOfScaleSet(t *testing.T) {
	type tags = map[string]string
	for name, test := range map[string]struct {
		config cloud.Config
		hosts  []string
	}{
		"one tag":   {cloudtest.Shop(), hosts(1, 4, 5, 6, 8)},
		"two tags":  {cloud.Config{Tags: tags{"cluster": "shop", "ROLE": "voter"}}, hosts(1)},
		"any value": {cloud.Config{Tags: tags{"cluster": ""}}, hosts(1, 3, 4, 5, 6, 8)},
		"zones":     {cloud.Config{Tags: tags{"cluster": "shop"}, Zones: []string{"1", "2"}}, hosts(1, 5, 6)},
	} {
		t.Run(name, func(t *testing.T) { cloudtest.Want{Hosts: test.hosts}.Check(t, connect(t, group(), test.config, nil)) })
	}
}

func TestOneFailureHidesNoOtherMachine(t *testing.T) {
	whole := group()
	for path, found := range map[string][]string{
		sets:                                hosts(1, 4),
		machines:                            hosts(6, 8),
		machines + "/vm4/instanceView":      hosts(1, 5, 6, 8),
		nics + "/vm1":                       hosts(4, 5, 6, 8),
		sets + "/uniform/networkInterfaces": hosts(1, 4, 5),
	} {
		m := maps.Clone(whole)
		m.set(path, refuse(403, "AuthorizationFailed"))
		cloudtest.Want{Hosts: found, Is: cloud.ErrPermission, Says: []string{"Reader", "403 AuthorizationFailed: the API's words"}}.Check(t, connect(t, m, cloudtest.Shop(), nil))
	}
}

func TestFailuresNameTheWayOut(t *testing.T) {
	type want = cloudtest.Want
	for name, test := range map[string]struct {
		api  http.HandlerFunc
		want want
	}{
		"other tenant": {refuse(401, "InvalidAuthenticationTokenTenant"), want{Is: cloud.ErrCredentials, Says: []string{"subscription's tenant"}}},
		"throttled":    {refuse(429, "TooManyRequests"), want{Is: cloud.ErrThrottled, Says: []string{"less often"}}},
		"no group":     {refuse(404, "ResourceGroupNotFound"), want{Says: []string{"check the subscription and the resource group"}}},
		"gateway":      {cloudtest.Reply(502, "<html>\nBad Gateway"), want{Says: []string{"502"}}},
		"cut short":    {cloudtest.Reply(200, `{"value": [`), want{Says: []string{"unmarshalling"}}},
	} {
		t.Run(name, func(t *testing.T) { test.want.Check(t, connect(t, test.api, cloudtest.Shop(), nil)) })
	}
	t.Run("no credentials", func(t *testing.T) {
		want{Is: cloud.ErrCredentials, Says: []string{"managed identity", "revoked"}}.Check(t, connect(t, group(), cloudtest.Shop(), errors.New("revoked")))
	})
	t.Run("hung", func(t *testing.T) {
		config := cloudtest.Shop()
		config.Timeout = 50 * time.Millisecond
		want{Says: []string{"within 50ms"}}.Check(t, connect(t, http.HandlerFunc(cloudtest.Hang), config, nil))
	})
}
