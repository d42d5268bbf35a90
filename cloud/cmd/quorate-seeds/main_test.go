package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/auth"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azurecloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/aws/aws-sdk-go-v2/aws"
	"google.golang.org/api/option"
)

// clouds is all three APIs, with one machine at an address that the test sets.
// With no address they refuse every request.
type clouds struct {
	address atomic.Value
	access
}

func (c *clouds) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ip := c.address.Load()
	if ip == "" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	replies := map[string]string{
		"/": "<DescribeInstancesResponse><reservationSet><item><instancesSet><item><privateIpAddress>IP4</privateIpAddress>" +
			"</item></instancesSet></item></reservationSet></DescribeInstancesResponse>",
		"instances":               `{"items": {"zones/1": {"instances": [{"networkInterfaces": [{"networkIP": "IP4"}]}]}}}`,
		"virtualMachineScaleSets": `{"value": []}`,
		"virtualMachines": `{"value": [{"name": "vm", "zones": ["1"], "tags": {"cluster": "shop"}, "properties": {"networkProfile":
			{"networkInterfaces": [{"id": "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/networkInterfaces/nic"}]}}}]}`,
		"instanceView": `{"statuses": [{"code": "PowerState/running"}]}`,
		"nic":          `{"properties": {"ipConfigurations": [{"properties": {"privateIPAddress": "IP4"}}]}}`,
	}
	fmt.Fprint(w, strings.ReplaceAll(replies[path.Base(r.URL.Path)], "IP4", ip.(string)))
}

func (*clouds) Retrieve(context.Context) (aws.Credentials, error) {
	return aws.Credentials{AccessKeyID: "KEY", SecretAccessKey: "secret"}, nil
}

func (*clouds) Token(context.Context) (*auth.Token, error) { return &auth.Token{Value: "token"}, nil }

func (*clouds) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "token", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func startClouds(t *testing.T) *clouds {
	c := &clouds{}
	c.address.Store("192.0.2.1")
	server := httptest.NewTLSServer(c)
	t.Cleanup(server.Close)
	c.aws = func(_ context.Context, region string) (aws.Config, error) {
		return aws.Config{Region: region, BaseEndpoint: &server.URL, HTTPClient: server.Client(), Credentials: c}, nil
	}
	c.google = func() (*auth.Credentials, []option.ClientOption, error) {
		return &auth.Credentials{TokenProvider: c}, []option.ClientOption{option.WithEndpoint(server.URL), option.WithHTTPClient(server.Client())}, nil
	}
	c.azure = func(options *arm.ClientOptions) (azcore.TokenCredential, error) {
		options.Transport = server.Client()
		options.Cloud.Services = map[azurecloud.ServiceName]azurecloud.ServiceConfiguration{azurecloud.ResourceManager: {Endpoint: server.URL, Audience: server.URL}}
		return c, nil
	}
	return c
}

func (c *clouds) run(t *testing.T, line string, more ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(t.Context(), append(strings.Fields(line), more...), c.access, &out, &errs)
	return status, out.String(), errs.String()
}

func wantFile(t *testing.T, file, host string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if _, hosts, _ := strings.Cut(string(text), "\n"); err != nil || hosts != host+"\n" {
		t.Fatalf("the file holds %q, want %s: %v", text, host, err)
	}
}

func TestEachCloudIsPrintedOrWrittenOnce(t *testing.T) {
	for _, line := range []string{"ec2 --region eu-west-1", "gce --project p", "azure --subscription s --resource-group g"} {
		c, file := startClouds(t), filepath.Join(t.TempDir(), "unicast_hosts.txt")
		line += " --tag cluster=shop --zone 1,2 --port 9301"
		if status, out, errs := c.run(t, line); status != 0 || out != "192.0.2.1:9301\n" {
			t.Errorf("%s: status %d, printed %q, %q", line, status, out, errs)
		}
		for _, want := range []int{0, 1} {
			if status, _, errs := c.run(t, line, "--once", "--file", file); status != want {
				t.Errorf("%s: status %d, want %d: %s", line, status, want, errs)
			}
			wantFile(t, file, "192.0.2.1:9301")
			c.address.Store("")
		}
	}
}

// lines passes on each line of a log.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestTheFileFollowsTheCloudAndOutlastsAnOutage(t *testing.T) {
	c, file, log := startClouds(t), filepath.Join(t.TempDir(), "unicast_hosts.txt"), make(lines, 100)
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, []string{"gce", "--project=p", "--tag=cluster", "--refresh=1s", "--file", file}, c.access, log, log)
	}()
	for _, step := range []struct{ logged, holds, next string }{
		{"wrote the hosts file", "192.0.2.1", ""},
		{"compute.instances.list", "192.0.2.1", "192.0.2.2"},
		{"wrote the hosts file", "192.0.2.2", "192.0.2.2"},
		{"current again", "192.0.2.2", "192.0.2.2"},
	} {
		select {
		case line := <-log:
			if !strings.Contains(line, step.logged) {
				t.Fatalf("logged %q, want %q", line, step.logged)
			}
		case <-ctx.Done():
			t.Fatalf("never logged %q", step.logged)
		}
		wantFile(t, file, step.holds)
		c.address.Store(step.next)
	}
	stop()
	if got := <-status; got != 0 {
		t.Errorf("stopped with status %d", got)
	}
}

func TestBadUsageNamesTheCause(t *testing.T) {
	c := startClouds(t)
	for line, says := range map[string]string{
		"ec2 --region r":                       "at least one tag",
		"ec2 --tag a":                          "AWS_REGION",
		"ec2 --region r --tag cluster=":        "has no value",
		"ec2 --region r --tag a=1 --tag a=2":   "twice",
		"ec2 --region r --tag a --refresh 1ms": "from 1s",
		"ec2 --region r --tag a --port 70000":  "--port",
		"ec2 --region r --tag a --file=":       "--file",
		"ec2 --region r --tag a --zone a,":     "a zone has no name",
		"gce --tag a":                          `"project" not set`,
		"gce --project p --tag A":              "lower-case",

		"azure --subscription s --resource-group g --tag a --cloud mars": "public, china or government",
	} {
		if status, _, errs := c.run(t, line); status != 2 || !strings.Contains(errs, says) {
			t.Errorf("%s: status %d, and %q, want %q", line, status, errs, says)
		}
	}
}
