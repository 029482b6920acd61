package gcp_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"drover/internal/gcp"
	"drover/internal/sandbox"
)

const (
	keyAccount   = "key@ops.iam.gserviceaccount.com"
	vmAccount    = "vm@ops.iam.gserviceaccount.com"
	robotAccount = "robot@ops.iam.gserviceaccount.com"
	pool         = "//iam.googleapis.com/projects/7/locations/global/workloadIdentityPools/ci"
	// These end the paths at which tokens are asked for. google stands for every call to an API.
	oauth, exchange, provider, vmToken, google = "oauth", "exchange", "provider", "token", "google"
	impersonate                                = robotAccount + ":generateAccessToken"
)

type answer struct {
	status int
	body   string
}

// tokenServers are Google's token servers, a metadata server and an identity provider on one loopback port, and Google's
// check of tokens in front of the sandbox.
type tokenServers struct {
	*httptest.Server
	cloud http.RoundTripper
	file  string

	mu       sync.Mutex
	refusals map[string]answer
	// sent are the headers of the last call to an API.
	sent http.Header
}

func newTokenServers(t *testing.T) *tokenServers {
	home := t.TempDir()
	s := &tokenServers{cloud: must(sandbox.New(sandbox.Options{})).Transport(), file: filepath.Join(home, "credentials.json")}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	t.Setenv("GCE_METADATA_HOST", s.Listener.Addr().String())
	t.Setenv("HOME", home)
	t.Setenv("CLOUDSDK_CONFIG", home)
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	return s
}

var privateKey = sync.OnceValue(func() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048))))})
})

// signIn puts one kind of credentials in place, and returns a client that has yet to find them.
func (s *tokenServers) signIn(t *testing.T, kind string) *gcp.Client {
	person := fmt.Sprintf(`{"type": "authorized_user", "refresh_token": "r", "quota_project_id": "wallet", "token_uri": "%s/oauth"}`, s.URL)
	key := `{"type": "service_account", "client_email": %q, "private_key": %q, "token_uri": "%s/oauth"}`
	asRobot := fmt.Sprintf(`"service_account_impersonation_url": "%s/v1/projects/-/serviceAccounts/%s"`, s.URL, impersonate)
	federated := fmt.Sprintf(`{"type": "external_account", "audience": "%s/providers/p", "subject_token_type": "jwt", "token_url": "%s/exchange", `, pool, s.URL)
	fromProvider := fmt.Sprintf(`"credential_source": {"url": "%s/provider"}`, s.URL)
	file := map[string]string{
		"key":                    fmt.Sprintf(key, keyAccount, privateKey(), s.URL),
		"damaged key":            fmt.Sprintf(key, keyAccount, "cut short", s.URL),
		"not JSON":               "key",
		"person":                 person,
		"flag":                   person,
		"impersonation":          `{"type": "impersonated_service_account", "source_credentials": ` + person + `, ` + asRobot + `}`,
		"federation":             federated + fromProvider + `}`,
		"federation as robot":    federated + fromProvider + `, ` + asRobot + `}`,
		"federation, token gone": federated + fmt.Sprintf(`"credential_source": {"file": %q}}`, s.file+".gone"),
	}[kind]
	if file != "" {
		must(0, os.WriteFile(s.file, []byte(file), 0o600))
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", s.file)
	}
	options := gcp.Options{Transport: s}
	if kind == "flag" {
		options.Impersonate = map[string]string{sandbox.Project: robotAccount}
	}
	return must(gcp.New(t.Context(), options))
}

func (s *tokenServers) refuse(refusals map[string]answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = refusals
}

func (s *tokenServers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	identity := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"email": "person@example.com"}`)) + ".e30"
	if r.FormValue("refresh_token") == "" {
		identity = ""
	}
	name := path.Base(r.URL.Path)
	reply := cmp.Or(s.refusals[name], answer{http.StatusOK, map[string]string{
		oauth:       `{"access_token": "from-oauth", "expires_in": 3600, "id_token": "` + identity + `"}`,
		exchange:    `{"access_token": "from-exchange", "expires_in": 3600, "token_type": "Bearer"}`,
		vmToken:     `{"access_token": "from-metadata", "expires_in": 3600}`,
		impersonate: `{"accessToken": "robot", "expireTime": "2999-01-01T00:00:00Z"}`,
		provider:    "a-secret-subject", "email": vmAccount, "name": "drover-1", "zone": "projects/7/zones/us-east1-b", "project-id": "ops",
	}[name]})
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.status)
	fmt.Fprint(w, reply.body)
}

// RoundTrip opens a socket for the loopback server only.
func (s *tokenServers) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == s.Listener.Addr().String() {
		return s.Client().Transport.RoundTrip(r)
	}
	recorder := httptest.NewRecorder()
	if r.URL.Host == "iamcredentials.googleapis.com" {
		s.ServeHTTP(recorder, r)
		return recorder.Result(), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = r.Header
	refusal, refused := s.refusals[google]
	if !refused {
		refusal, refused = s.refusals[r.URL.Host]
	}
	if !refused {
		return s.cloud.RoundTrip(r)
	}
	recorder.WriteHeader(refusal.status)
	fmt.Fprint(recorder, refusal.body)
	return recorder.Result(), nil
}

func TestEveryKindOfCredentialsSignsCalls(t *testing.T) {
	for kind, want := range map[string]struct {
		source                      gcp.Source
		token, member, quotaProject string
	}{
		"key":                 {gcp.KeyFile, "from-oauth", "serviceAccount:" + keyAccount, ""},
		"person":              {gcp.UserSignIn, "from-oauth", "user:person@example.com", "wallet"},
		"flag":                {gcp.UserSignIn, "robot", "serviceAccount:" + robotAccount, ""},
		"metadata":            {gcp.MetadataServer, "from-metadata", "serviceAccount:" + vmAccount, ""},
		"impersonation":       {gcp.Impersonation, "robot", "serviceAccount:" + robotAccount, ""},
		"federation":          {gcp.Federation, "from-exchange", "principal:" + pool + "/subject/SUBJECT", ""},
		"federation as robot": {gcp.Federation, "robot", "serviceAccount:" + robotAccount, ""},
	} {
		t.Run(kind, func(t *testing.T) {
			s := newTokenServers(t)
			c := s.signIn(t, kind).Test(t.Context(), []string{sandbox.Project})[0]
			if len(c.Faults()) > 0 || c.Caller.Source != want.source || c.Caller.Member() != want.member {
				t.Errorf("the caller is %+v, with faults %v", c.Caller, c.Faults())
			}
			if s.sent.Get("Authorization") != "Bearer "+want.token || s.sent.Get("X-Goog-User-Project") != want.quotaProject {
				t.Errorf("sent %v", s.sent)
			}
		})
	}
}

func TestQuotaProjectOfTheEnvironmentComesFirst(t *testing.T) {
	s := newTokenServers(t)
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "purse")
	must(s.signIn(t, "person").Project(t.Context(), sandbox.Project))
	if got := s.sent.Get("X-Goog-User-Project"); got != "purse" {
		t.Errorf("sent %q", got)
	}
}

func forbidden(reason, service, message string) answer {
	return answer{http.StatusForbidden, fmt.Sprintf(`{"error": {"code": 403, "status": "PERMISSION_DENIED", "message": %q,
		"details": [{"reason": %q, "metadata": {"service": "%s.googleapis.com", "consumer": "projects/7"}}]}}`, message, reason, service)}
}

// Only the class credentials pauses a job.
func TestRefusedCredentialsAreToldFromAnOutageAndMendWithoutARestart(t *testing.T) {
	invalid := answer{http.StatusBadRequest, `{"error": "invalid_grant", "error_description": "No longer valid."}`}
	denied := forbidden("IAM_PERMISSION_DENIED", "iam", "Permission 'iam.serviceAccounts.getAccessToken' denied")
	narrow := forbidden("ACCESS_TOKEN_SCOPE_INSUFFICIENT", "compute", "Request had insufficient authentication scopes.")
	const grant = "$ gcloud iam service-accounts add-iam-policy-binding " + robotAccount + " --member "
	for _, c := range []struct {
		kind, at string
		answer   answer
		class    gcp.Class
		want     string
	}{
		{"key", oauth, invalid, gcp.Credentials, "$ gcloud iam service-accounts keys create new-key.json --iam-account " + keyAccount},
		{"key", oauth, answer{http.StatusForbidden, "<html>Blocked</html>"}, gcp.Unreachable, "Something other than Google's API"},
		{"key", oauth, answer{http.StatusForbidden, `{"error": "Forbidden"}`}, gcp.Unreachable, "Something other than Google's API"},
		{"key", oauth, answer{http.StatusOK, "<html>Sign in</html>"}, gcp.Unreachable, "Something other than Google's API"},
		{"key", google, forbidden("", "compute", "Required 'compute.subnetworks.use' permission for 'projects/host/regions/r/subnetworks/s'"), gcp.Permission,
			"binding host --member serviceAccount:" + keyAccount + " --role roles/compute.networkUser;"},
		{"person", oauth, invalid, gcp.Credentials, "$ gcloud auth application-default login;"},
		{"person", google, forbidden("USER_PROJECT_DENIED", "compute", "No."), gcp.Credentials, "wallet --member user:person@example.com --role roles/serviceusage."},
		{"flag", impersonate, denied, gcp.Credentials, grant + "user:person@example.com --role roles/iam.serviceAccountTokenCreator;"},
		{"flag", impersonate, forbidden("SERVICE_DISABLED", "iamcredentials", "Off."), gcp.Credentials, "enable iamcredentials.googleapis.com --project 7;"},
		{"metadata", vmToken, answer{http.StatusNotFound, ""}, gcp.Credentials, "has no service account that works"},
		{"metadata", google, narrow, gcp.Credentials, "set-service-account drover-1 --zone us-east1-b --project ops --service-account " + vmAccount},
		{"metadata", "cloudresourcemanager.googleapis.com", narrow, gcp.Credentials, "access scopes of the VM"},
		{"impersonation", oauth, invalid, gcp.Credentials, "login --impersonate-service-account " + robotAccount},
		{"impersonation", impersonate, denied, gcp.Credentials, grant + "user:EMAIL --role roles/iam.serviceAccountTokenCreator;"},
		{"impersonation", impersonate, answer{http.StatusServiceUnavailable, ""}, gcp.Unreachable, "answered 503"},
		{"federation", exchange, invalid, gcp.Credentials, "the pool's provider accepts"},
		{"federation", exchange, answer{http.StatusTooManyRequests, `{"error": "quota_exceeded"}`}, gcp.RateLimited, "answered 429"},
		{"federation", provider, answer{http.StatusForbidden, "no"}, gcp.Credentials, "The identity provider"},
		{"federation as robot", impersonate, denied, gcp.Credentials, grant + "principal:" + pool + "/subject/SUBJECT --role roles/iam.workloadIdentityUser;"},
	} {
		t.Run(fmt.Sprint(c.kind, " ", c.at, " ", c.answer.status), func(t *testing.T) {
			if testing.Short() && c.class.Passing() {
				t.Skip("it waits out a read's retries; make test-all runs it")
			}
			s := newTokenServers(t)
			client := s.signIn(t, c.kind)
			s.refuse(map[string]answer{c.at: c.answer})
			fault := client.Test(t.Context(), []string{sandbox.Project})[0]
			if got := explained(fault); !strings.HasPrefix(got, string(c.class)+":") || !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
				t.Errorf("want %s with %q, got:\n%s", c.class, c.want, got)
			}
			if c.class == gcp.Credentials && client.SignedIn(t.Context(), sandbox.Project) {
				t.Error("a paused job would go on")
			}
			s.refuse(nil)
			if !client.SignedIn(t.Context(), sandbox.Project) {
				t.Error("it did not mend")
			}
		})
	}
}

func TestFilesThatGiveNoTokenAreNamedAndReadAgain(t *testing.T) {
	for kind, want := range map[string]string{
		"damaged key": "The key of " + keyAccount, "not JSON": "which GOOGLE_APPLICATION_CREDENTIALS names", "federation, token gone": "credentials.json.gone",
	} {
		t.Run(kind, func(t *testing.T) {
			s := newTokenServers(t)
			client := s.signIn(t, kind)
			wantOneFault(t, client.Test(t.Context(), []string{sandbox.Project})[0], "credentials:", s.file, want)
			s.signIn(t, "key")
			if _, err := client.Project(t.Context(), sandbox.Project); err != nil {
				t.Errorf("with a new key: %v", err)
			}
		})
	}
}
