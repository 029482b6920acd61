package web

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"drover/handlers"
	"drover/internal/access"
	"drover/views"
)

// GoogleIssuer is the provider unless another is named.
const GoogleIssuer = "https://accounts.google.com"

const (
	callbackPath = "/sign-in/callback"
	// attemptLife is how long a person may take at their provider.
	attemptLife     = 10 * time.Minute
	providerTimeout = 15 * time.Second
	// maxAttempts keeps the cookies of abandoned attempts from making requests too large for a proxy.
	maxAttempts  = 8
	attemptInfix = "-attempt-"
)

// OpenID names an OpenID Connect provider, and Drover's registration there. With no ClientID there is none.
type OpenID struct {
	Issuer, ClientID, ClientSecret string
}

// provider tells who a person is. Their tokens are used for nothing else, and are not kept.
type provider struct {
	OpenID
	base *url.URL
	// found is filled at the first sign-in, so that the server starts while the provider is down.
	found atomic.Pointer[oidc.Provider]
}

func (p *provider) name() string {
	if issuer, err := url.Parse(p.Issuer); err == nil && p.Issuer != GoogleIssuer {
		return issuer.Hostname()
	}
	return "Google"
}

// reach returns the provider, and Drover as its client.
func (p *provider) reach(ctx context.Context, r *http.Request) (*oidc.Provider, *oauth2.Config, error) {
	if p.found.Load() == nil {
		found, err := oidc.NewProvider(ctx, p.Issuer)
		if err != nil {
			return nil, nil, fmt.Errorf("reading the provider's configuration: %w", err)
		}
		p.found.Store(found)
	}
	// Without a base URL the host is one that knownHosts has passed, and the provider takes only the address registered.
	back := cmp.Or(p.base, &url.URL{Scheme: "http", Host: r.Host}).JoinPath(callbackPath)
	return p.found.Load(), &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: p.found.Load().Endpoint(),
		RedirectURL: back.String(), Scopes: []string{oidc.ScopeOpenID, "email"}}, nil
}

func providerContext(r *http.Request) context.Context {
	return oidc.ClientContext(r.Context(), &http.Client{Timeout: providerTimeout})
}

// attempt is a sign-in that has left for the provider. It waits in a sealed cookie, so any server can finish it.
type attempt struct{ state, nonce, verifier, next string }

// attemptCookie names the cookie of one attempt, so that each tab may have its own.
func (g *gate) attemptCookie(state string) string {
	return g.cookie + attemptInfix + hex.EncodeToString(g.derive("attempt", state)[:4])
}

// dropOldAttempts makes room for one more attempt. Browsers send the oldest cookie first.
func (g *gate) dropOldAttempts(w http.ResponseWriter, r *http.Request) (err error) {
	attempts := slices.DeleteFunc(r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, g.cookie+attemptInfix) })
	for _, old := range attempts[:max(0, len(attempts)+1-maxAttempts)] {
		err = errors.Join(err, g.setCookie(w, r, old.Name, 0, nil))
	}
	return err
}

func (g *gate) leaveForProvider(w http.ResponseWriter, r *http.Request) error {
	if g.provider == nil {
		return handlers.Redirect(w, r, "/sign-in")
	}
	a := attempt{state: rand.Text(), nonce: rand.Text(), verifier: oauth2.GenerateVerifier(), next: localPath(r.URL.Query().Get("next"))}
	_, client, err := g.provider.reach(providerContext(r), r)
	if err != nil {
		return g.refuse(w, r, a, err)
	}
	values := map[any]any{"state": a.state, "nonce": a.nonce, "verifier": a.verifier, "next": a.next}
	if err := errors.Join(g.dropOldAttempts(w, r), g.setCookie(w, r, g.attemptCookie(a.state), attemptLife, values)); err != nil {
		return err
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.nonce), oauth2.S256ChallengeOption(a.verifier)}
	if g.provider.Issuer == GoogleIssuer { // which otherwise picks an account, even one that has just been refused
		options = append(options, oauth2.SetAuthURLParam("prompt", "select_account"))
	}
	http.Redirect(w, r, client.AuthCodeURL(a.state, options...), http.StatusSeeOther)
	return nil
}

func (g *gate) returnFromProvider(w http.ResponseWriter, r *http.Request) error {
	if g.provider == nil {
		return handlers.Redirect(w, r, "/sign-in")
	}
	cookie, _ := g.cookies.New(r, g.attemptCookie(r.URL.Query().Get("state")))
	text := func(name string) string { value, _ := cookie.Values[name].(string); return value }
	a := attempt{state: text("state"), nonce: text("nonce"), verifier: text("verifier"), next: localPath(text("next"))}
	if a.state == "" || !hmac.Equal([]byte(a.state), []byte(r.URL.Query().Get("state"))) {
		return g.refuse(w, r, a, access.Deny("That sign-in was not started in this browser, or took too long. Try again."))
	}
	if err := g.setCookie(w, r, g.attemptCookie(a.state), 0, nil); err != nil {
		return err
	}
	person, err := g.provider.identify(r, a)
	if err != nil {
		detail := "The provider's answer could not be trusted. The server's log has the cause."
		if _, denied := errors.AsType[*access.Denied](err); denied {
			detail = err.Error()
		}
		g.auditFailure(r, g.failedSignIns, detail)
		return g.refuse(w, r, a, err)
	}
	err = g.admit(w, r, person, personSession)
	if _, denied := errors.AsType[*access.Denied](err); denied {
		return g.refuse(w, r, a, err)
	} else if err != nil {
		return err
	}
	return handlers.Redirect(w, r, a.next)
}

// refuse shows the sign-in page with the reason. The provider's own words go only to the log.
func (g *gate) refuse(w http.ResponseWriter, r *http.Request, a attempt, cause error) error {
	door, status := g.door(a.next), http.StatusForbidden
	if denied, ok := errors.AsType[*access.Denied](cause); ok {
		door.Refusal = denied.Message
	} else {
		door.Refusal, status = "Drover could not get an answer from "+door.Provider+" that it can trust. The server's log has the cause.", http.StatusBadGateway
	}
	slog.WarnContext(r.Context(), "a sign-in failed", "error", cause)
	return handlers.Render(w, r, status, views.SignIn(door))
}

func (p *provider) identify(r *http.Request, a attempt) (access.Person, error) {
	if r.URL.Query().Has("error") {
		return access.Person{}, fmt.Errorf("%w (%.100q)", access.Deny("%s did not sign you in.", p.name()), r.URL.Query().Get("error"))
	}
	ctx := providerContext(r)
	found, client, err := p.reach(ctx, r)
	if err != nil {
		return access.Person{}, err
	}
	tokens, err := client.Exchange(ctx, r.URL.Query().Get("code"), oauth2.VerifierOption(a.verifier))
	if err != nil {
		return access.Person{}, fmt.Errorf("trading the code: %w", err)
	}
	signed, _ := tokens.Extra("id_token").(string)
	identity, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return access.Person{}, fmt.Errorf("checking the ID token: %w", err)
	}
	if !hmac.Equal([]byte(identity.Nonce), []byte(a.nonce)) {
		return access.Person{}, errors.New("the ID token's nonce is that of another sign-in")
	}
	var c claims
	if err := identity.Claims(&c); err != nil {
		return access.Person{}, fmt.Errorf("reading the ID token: %w", err)
	}
	if c.Party != "" && c.Party != p.ClientID {
		return access.Person{}, errors.New("the ID token was issued to another client")
	}
	if c.Email == "" { // a provider may keep the address out of the token
		info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return access.Person{}, fmt.Errorf("asking for the email address: %w", err)
		}
		if info.Subject == identity.Subject {
			c.Email, c.Verified = info.Email, affirmed(info.EmailVerified)
		}
	}
	return c.person(p.Issuer)
}

type claims struct {
	Email    string   `json:"email"`
	Verified affirmed `json:"email_verified"`
	// Hosted is the Google Workspace that the account belongs to.
	Hosted string `json:"hd"`
	Party  string `json:"azp"`
}

// affirmed is a claim that some providers send as text.
type affirmed bool

func (a *affirmed) UnmarshalJSON(text []byte) error {
	*a = strings.Trim(string(text), `"`) == "true"
	return nil
}

// plainAddress is ASCII, since lowering the case of other letters can turn one address into another.
var plainAddress = regexp.MustCompile(`^[!-?A-~]{1,64}@([A-Za-z0-9.-]{1,255})$`)

func (c claims) person(issuer string) (access.Person, error) {
	parts := plainAddress.FindStringSubmatch(c.Email)
	if parts == nil || !c.Verified {
		return access.Person{}, fmt.Errorf("%w (%.100q)", access.Deny("Your provider did not give Drover an email address that it has verified."), c.Email)
	}
	person := access.Person{Name: strings.ToLower(c.Email), Domain: strings.ToLower(parts[1])}
	// Anyone who once had a company's address can keep a private Google account under it.
	if issuer == GoogleIssuer && c.Hosted == "" {
		person.Domain = ""
	}
	return person, nil
}
