package ec2_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/quorate/quorate/cloud"
	"github.com/quorate/quorate/cloud/ec2"
	"github.com/quorate/quorate/cloud/internal/cloudtest"
)

// instance is what the filters see of one, and its addresses as XML.
type instance struct {
	state, zone, cluster, role, xml string
}

func private(ip string) string {
	return "<privateIpAddress>" + ip + "</privateIpAddress><ipAddress>203.0.113.9</ipAddress>"
}

func nic(index int, ip string) string {
	return fmt.Sprintf("<item><attachment><deviceIndex>%d</deviceIndex></attachment><ipv6AddressesSet><item><ipv6Address>%s</ipv6Address></item></ipv6AddressesSet></item>", index, ip)
}

var fleet = []instance{
	{"running", "eu-west-1a", "shop", "voter", private("192.0.2.1")},
	{"stopped", "eu-west-1a", "shop", "voter", private("192.0.2.2")},
	{"pending", "eu-west-1a", "shop", "voter", private("192.0.2.3")},
	{"running", "eu-west-1b", "shop", "", private("192.0.2.4") + "<ipv6Address>2001:db8::4</ipv6Address>"},
	{"running", "eu-west-1b", "sho*", "voter", private("192.0.2.5")},
	{"running", "eu-west-1c", "shop", "data", "<networkInterfaceSet>" + nic(1, "2001:db8::bad") + nic(0, "2001:db8::6") + "</networkInterfaceSet>"},
	{"running", "eu-west-1c", "shop", "", "<ipv6Address>2001:db8::7</ipv6Address>"},
	{"running", "eu-west-1c", "shop", "voter", ""},
}

// matches follows EC2: any value of every filter, with * and ? as wildcards and \ to escape them.
func (i instance) matches(r *http.Request) bool {
	fields := map[string]string{"instance-state-name": i.state, "availability-zone": i.zone, "tag:cluster": i.cluster, "tag:role": i.role}
	for f := 1; r.PostForm.Has(fmt.Sprintf("Filter.%d.Name", f)); f++ {
		field, matched := fields[r.PostForm.Get(fmt.Sprintf("Filter.%d.Name", f))], false
		for name, pattern := range r.PostForm {
			if strings.HasPrefix(name, fmt.Sprintf("Filter.%d.Value.", f)) && field != "" {
				ok, _ := path.Match(pattern[0], field)
				matched = matched || ok
			}
		}
		if !matched {
			return false
		}
	}
	return true
}

// describeInstances filters after it pages, as EC2 may, so that some pages are empty.
func describeInstances(w http.ResponseWriter, r *http.Request) {
	signature := r.Header.Get("Authorization")
	if !strings.HasPrefix(signature, "AWS4-HMAC-SHA256 Credential=KEY/") || !strings.Contains(signature, "/eu-west-1/ec2/aws4_request") {
		refuse(http.StatusUnauthorized, "AuthFailure")(w, r)
		return
	}
	if size, _ := strconv.Atoi(r.PostFormValue("MaxResults")); r.PostFormValue("Action") != "DescribeInstances" || size < 5 || size > 1000 {
		refuse(http.StatusBadRequest, "InvalidParameterValue")(w, r)
		return
	}
	at, _ := strconv.Atoi(r.PostFormValue("NextToken"))
	fmt.Fprint(w, `<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><requestId>1</requestId><reservationSet>`)
	if i := fleet[at]; i.matches(r) {
		fmt.Fprintf(w, "<item><reservationId>r-%d</reservationId><instancesSet><item><instanceId>i-%[1]d</instanceId>%s</item></instancesSet></item>", at, i.xml)
	}
	fmt.Fprint(w, "</reservationSet>")
	if at+1 < len(fleet) {
		fmt.Fprintf(w, "<nextToken>%d</nextToken>", at+1)
	}
	fmt.Fprint(w, "</DescribeInstancesResponse>")
}

func refuse(status int, code string) http.HandlerFunc {
	return cloudtest.Reply(status, "<Response><Errors><Error><Code>"+code+"</Code><Message>the API's words</Message></Error></Errors><RequestID>1</RequestID></Response>")
}

// failing lets the first few requests through, and then fails this many.
func failing(after, times int32, failure http.HandlerFunc) http.HandlerFunc {
	var requests atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		if n := requests.Add(1); n > after && n <= after+times {
			failure(w, r)
		} else {
			describeInstances(w, r)
		}
	}
}

// connect gives the SDK a fixed key and a local endpoint, so it looks for nothing itself.
func connect(t *testing.T, api http.HandlerFunc, config cloud.Config, credentialsErr error) *cloud.Provider {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	p, err := ec2.New(aws.Config{
		Region: "eu-west-1", BaseEndpoint: &server.URL, HTTPClient: server.Client(),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "KEY", SecretAccessKey: "secret"}, credentialsErr
		}),
		Retryer: func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}, config)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var shop = []string{"192.0.2.1", "192.0.2.4", "[2001:db8::6]", "[2001:db8::7]"}

func TestOnlyRunningInstancesWithTheTagsAndZonesAreListed(t *testing.T) {
	type tags = map[string]string
	for name, test := range map[string]struct {
		config cloud.Config
		hosts  []string
	}{
		"one tag":     {cloudtest.Shop(), shop},
		"two tags":    {cloud.Config{Tags: tags{"cluster": "shop", "role": "voter"}}, shop[:1]},
		"any value":   {cloud.Config{Tags: tags{"cluster": "shop", "role": ""}}, []string{shop[0], shop[2]}},
		"no wildcard": {cloud.Config{Tags: tags{"cluster": "sho*"}}, []string{"192.0.2.5"}},
		"zones":       {cloud.Config{Tags: tags{"cluster": "shop"}, Zones: []string{"eu-west-1a", "eu-west-1b"}}, shop[:2]},
	} {
		t.Run(name, func(t *testing.T) {
			cloudtest.Want{Hosts: test.hosts}.Check(t, connect(t, describeInstances, test.config, nil))
		})
	}
}

func TestFailuresNameTheWayOut(t *testing.T) {
	type want = cloudtest.Want
	for name, test := range map[string]struct {
		api  http.HandlerFunc
		want want
	}{
		"bad key":    {refuse(401, "AuthFailure"), want{Is: cloud.ErrCredentials, Says: []string{"check the key", "the API's words"}}},
		"expired":    {refuse(400, "RequestExpired"), want{Is: cloud.ErrCredentials, Says: []string{"clock"}}},
		"no policy":  {refuse(403, "UnauthorizedOperation"), want{Is: cloud.ErrPermission, Says: []string{"ec2:DescribeInstances"}}},
		"throttled":  {refuse(503, "RequestLimitExceeded"), want{Is: cloud.ErrThrottled, Says: []string{"less often"}}},
		"retried":    {failing(1, 2, refuse(503, "RequestLimitExceeded")), want{Hosts: shop}},
		"later page": {failing(2, 9, refuse(500, "InternalError")), want{Hosts: shop[:1], Says: []string{"InternalError"}}},
		"cut short":  {cloudtest.Reply(200, "<DescribeInstancesResponse><reservationSet><item>"), want{Says: []string{"deserialization failed"}}},
	} {
		t.Run(name, func(t *testing.T) { test.want.Check(t, connect(t, test.api, cloudtest.Shop(), nil)) })
	}
	t.Run("no credentials", func(t *testing.T) {
		want{Is: cloud.ErrCredentials, Says: []string{"instance profile", "no role"}}.Check(t, connect(t, describeInstances, cloudtest.Shop(), errors.New("no role")))
	})
	t.Run("no match", func(t *testing.T) {
		want{Is: cloud.ErrNoMachines, Says: []string{"Shop"}}.Check(t, connect(t, describeInstances, cloud.Config{Tags: map[string]string{"cluster": "Shop"}}, nil))
	})
	for name, api := range map[string]http.HandlerFunc{
		"hung":          cloudtest.Hang,
		"endless pages": cloudtest.Reply(200, "<DescribeInstancesResponse><nextToken>1</nextToken></DescribeInstancesResponse>"),
	} {
		t.Run(name, func(t *testing.T) {
			config := cloudtest.Shop()
			config.Timeout = 50 * time.Millisecond
			want{Says: []string{"within 50ms"}}.Check(t, connect(t, api, config, nil))
		})
	}
}

func TestAnAccountNeedsARegionAndCredentials(t *testing.T) {
	for _, account := range []aws.Config{{}, {Region: "eu-west-1"}} {
		_, err := ec2.New(account, cloudtest.Shop())
		if err == nil || !slices.ContainsFunc([]string{"AWS_REGION", "AWS_PROFILE"}, func(s string) bool { return strings.Contains(err.Error(), s) }) {
			t.Errorf("%q: got %v", account.Region, err)
		}
	}
}
