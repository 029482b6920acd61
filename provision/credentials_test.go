package provision

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/lookup"
)

const (
	runnerAccount = "runner@demo-project.iam.gserviceaccount.com"
	tokenLife     = 40 * time.Second
)

type grant struct {
	account string
	expires time.Time
}

// identityServer stands in for Google's token address, on loopback, and for its checking of tokens in front of the sandbox.
type identityServer struct {
	*httptest.Server
	cloud http.RoundTripper
	file  string

	mu      sync.Mutex
	key     *rsa.PrivateKey
	mayAct  bool
	tokens  map[string]grant
	issued  int
	reasons map[string]bool
}

func newIdentityServer(t *testing.T) *identityServer {
	s := &identityServer{file: filepath.Join(t.TempDir(), "key.json"), mayAct: true, tokens: map[string]grant{}, reasons: map[string]bool{}}
	s.Server = httptest.NewServer(http.HandlerFunc(s.exchange))
	t.Cleanup(s.Close)
	t.Setenv("GCE_METADATA_HOST", s.Listener.Addr().String())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", s.file)
	s.newKey()
	return s
}

// newKey generates a service-account key, and puts it where the server looks.
func (s *identityServer) newKey() {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	body := fmt.Sprintf(`{"type": "service_account", "client_email": "drover@example.iam.gserviceaccount.com", "private_key": %q, "token_uri": %q}`, text, s.URL)
	must(0, os.WriteFile(s.file, []byte(body), 0o600))
	s.change(func() { s.key = key })
}

func (s *identityServer) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// exchange grants the server's own token for an assertion that its key has signed, or a federated one that it trusts. It
// runs on the real clock, so the token's life is counted from its first use.
func (s *identityServer) exchange(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.FormValue("subject_token") != "trusted" && !s.signed(r.FormValue("assertion")) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant", "error_description": "Invalid JWT Signature."}`)
		return
	}
	fmt.Fprintf(w, `{"access_token": %q, "expires_in": %d}`, s.issue("server"), int(tokenLife.Seconds()))
}

func (s *identityServer) signed(assertion string) bool {
	parts := strings.Split(assertion, ".")
	if s.key == nil || len(parts) != 3 {
		return false
	}
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	return rsa.VerifyPKCS1v15(&s.key.PublicKey, crypto.SHA256, digest[:], must(base64.RawURLEncoding.DecodeString(parts[2]))) == nil
}

func (s *identityServer) issue(account string) string {
	token := rand.Text()
	s.tokens[token] = grant{account: account}
	s.issued++
	return token
}

func (s *identityServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == s.Listener.Addr().String() {
		return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	}
	if status, body := s.admit(request); status != 0 {
		return served(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}).RoundTrip(request)
	}
	return s.cloud.RoundTrip(request)
}

// admit returns the answer to a request that does not reach the sandbox, or 0.
func (s *identityServer) admit(request *http.Request) (status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
	held, known := s.tokens[token]
	if known && held.expires.IsZero() {
		held.expires = time.Now().Add(tokenLife)
		s.tokens[token] = held
	}
	switch impersonating := strings.HasSuffix(request.URL.Path, runnerAccount+":generateAccessToken"); {
	case time.Now().After(held.expires):
		return http.StatusUnauthorized, `{"error": {"code": 401, "message": "Invalid Credentials", "status": "UNAUTHENTICATED"}}`
	case impersonating && s.mayAct:
		return http.StatusOK, fmt.Sprintf(`{"accessToken": %q, "expireTime": %q}`, s.issue(runnerAccount), time.Now().Add(tokenLife).Format(time.RFC3339))
	case impersonating, held.account != runnerAccount && strings.Contains(request.URL.Path, sandbox.Project):
		return http.StatusForbidden, `{"error": {"code": 403, "message": "Permission denied", "status": "PERMISSION_DENIED"}}`
	case request.Method == http.MethodPatch:
		s.reasons[request.Header.Get("X-Goog-Request-Reason")] = true
	}
	return 0, ""
}

func TestJobOutlivesItsTokensAndPausesWhileItsCredentialsAreRevoked(t *testing.T) {
	google := newIdentityServer(t)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		google.cloud = w.cloud.Transport()
		w.config.Cloud = must(gcp.New(w.ctx, gcp.Options{Transport: google, Impersonate: map[string]string{sandbox.Project: runnerAccount}}))
		w.config.Lookup = lookup.New(w.config.Cloud)
		w.restart(0)
		defer w.underRiver()()
		pauses := func(j *job.Job, revoke func(), why string, mend func()) {
			google.change(func() {
				revoke()
				maps.DeleteFunc(google.tokens, func(_ string, held grant) bool { return google.key == nil || held.account == runnerAccount })
			})
			w.ends(j, job.Paused, why, "goes on by itself")
			time.Sleep(time.Minute)
			w.ends(j, job.Paused)
			mend()
			w.until(j, func(j *job.Job) bool { return j.State != job.Paused })
		}

		before := webPlan("rollout.soak", "90s")
		j := w.until(w.begin(before), func(j *job.Job) bool { return j.Steps[0].State == job.StepRunning })
		pauses(j, func() { google.key = nil }, "Invalid JWT Signature", google.newKey)
		w.ends(j, job.Succeeded)

		first := google.issued
		j = w.until(w.begin(onImage(before, "app-v2")), func(j *job.Job) bool { return j.Rollout().Stage == 1 })
		w.want(google.issued >= first+4 && !strings.Contains(w.log(j), "Paused"), "tokens were not refreshed in time:\n%s", w.log(j))
		pauses(j, func() { google.mayAct = false }, "may not act as", func() { google.change(func() { google.mayAct = true }) })
		w.ends(j, job.Succeeded)
		w.wantSettled(onImage(before, "app-v2"))
		w.want(len(google.reasons) == 1 && google.reasons["drover-job-"+j.ID], "Google was given the reasons %v", google.reasons)
	})
}

func TestJobPausesWhileFederationOrItsImpersonationIsRefused(t *testing.T) {
	google := newIdentityServer(t)
	subject := google.file + ".subject"
	present := func(token string) { must(0, os.WriteFile(subject, []byte(token), 0o600)) }
	present("trusted")
	must(0, os.WriteFile(google.file, fmt.Appendf(nil, `{"type": "external_account", "audience": "//pool", "subject_token_type": "jwt", "token_url": %q,
		"credential_source": {"file": %q}, "service_account_impersonation_url": "https://iam.invalid/serviceAccounts/%s:generateAccessToken"}`,
		google.URL, subject, runnerAccount), 0o600))
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		google.cloud = w.cloud.Transport()
		w.config.Cloud = must(gcp.New(w.ctx, gcp.Options{Transport: google}))
		w.config.Lookup = lookup.New(w.config.Cloud)
		w.restart(0)
		defer w.underRiver()()

		j := w.until(w.begin(webPlan()), func(j *job.Job) bool { return j.Steps[0].State == job.StepRunning })
		present("expired")
		google.change(func() { clear(google.tokens) })
		w.ends(j, job.Paused, "invalid_grant")
		present("trusted")
		w.until(j, func(j *job.Job) bool { return j.State != job.Paused })
		google.change(func() {
			google.mayAct = false
			clear(google.tokens)
		})
		w.ends(j, job.Paused, "may not act as")
		google.change(func() { google.mayAct = true })
		w.until(j, func(j *job.Job) bool { return j.State != job.Paused })
		w.ends(j, job.Succeeded)
	})
}
