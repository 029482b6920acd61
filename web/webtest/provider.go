package webtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"drover/web"
)

const clientID, clientSecret = "drover-test", "the-clients-secret"

// Provider is an OpenID Connect provider on loopback. Its page takes any email address for proof. As a real one does, it
// demands the client's secret, the PKCE verifier and the same return address, and takes a code once.
type Provider struct {
	URL string

	key    *ecdsa.PrivateKey
	mu     sync.Mutex
	codes  map[string]url.Values
	tamper func(*Answer)
}

// Answer is what the provider says of a person, before it is signed and sent.
type Answer struct {
	State string            `json:"-"`
	Key   *ecdsa.PrivateKey `json:"-"`

	Issuer   string `json:"iss"`
	Audience string `json:"aud"`
	Subject  string `json:"sub"`
	Expiry   int64  `json:"exp"`
	Nonce    string `json:"nonce"`
	Email    string `json:"email"`
	Verified bool   `json:"email_verified"`
}

// NewKey returns a signing key that no provider has published.
func NewKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err) // the system has no randomness
	}
	return key
}

// StartProvider starts a provider, and stops it when the test ends.
func StartProvider(t testing.TB) *Provider {
	p := &Provider{key: NewKey(), codes: map[string]url.Values{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": %q, "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys",
			"id_token_signing_alg_values_supported": ["ES256"]}`, p.URL)
	})
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), Algorithm: "ES256"}}}) // the client reports a fault
	})
	routes.HandleFunc("GET /authorize", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><title>Provider</title><link rel="icon" href="data:,"><main><form method="post" action="%s">
			<label for="email">Email</label><input id="email" name="email"><button>Go on</button></form></main>`, html.EscapeString(r.URL.RequestURI()))
	})
	routes.HandleFunc("POST /authorize", p.authorize)
	routes.HandleFunc("POST /token", p.token)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Configure makes a server ask people to sign in here.
func (p *Provider) Configure(config *web.Config) {
	config.Open, config.OpenID = false, web.OpenID{Issuer: p.URL, ClientID: clientID, ClientSecret: clientSecret}
}

// Tamper changes every answer from now on. With nil, the provider is honest again.
func (p *Provider) Tamper(change func(*Answer)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tamper = change
}

func (p *Provider) answer(asked url.Values) Answer {
	answer := Answer{State: asked.Get("state"), Key: p.key, Issuer: p.URL, Audience: asked.Get("client_id"), Subject: "id-" + asked.Get("email"),
		Expiry: time.Now().Add(time.Hour).Unix(), Nonce: asked.Get("nonce"), Email: asked.Get("email"), Verified: true}
	if p.tamper != nil {
		p.tamper(&answer)
	}
	return answer
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil || r.Form.Get("code_challenge_method") != "S256" || r.Form.Get("scope") != "openid email" || r.Form.Get("response_type") != "code" {
		http.Error(w, "not a request for a code with PKCE", http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	code := rand.Text()
	p.codes[code] = r.Form
	http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {p.answer(r.Form).State}}.Encode(), http.StatusSeeOther)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	asked := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	if id, secret, _ := r.BasicAuth(); id != clientID || secret != clientSecret || asked.Get("redirect_uri") != r.FormValue("redirect_uri") ||
		asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
		return
	}
	token, err := p.answer(asked).sign()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, `{"access_token": "unused", "token_type": "Bearer", "id_token": %q}`, token)
}

func (a Answer) sign() (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: a.Key}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(a).Serialize()
}

// Callback takes a visitor through the server's provider, and returns the address to which they are sent back.
func (v *Visitor) Callback(email string) string {
	v.server.t.Helper()
	return v.Post(v.Get("/sign-in/start").Path, url.Values{"email": {email}}.Encode()).Path
}

// SignIn returns a visitor who has signed in at the server's provider.
func (s *Server) SignIn(email string) *Visitor {
	s.t.Helper()
	v := s.Stranger()
	if back := v.Get(v.Callback(email)); back.Path != "/" {
		s.t.Fatalf("%s was not signed in: %d %s", email, back.Status, back.Body)
	}
	return v
}
