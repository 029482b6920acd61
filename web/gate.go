package web

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/gorilla/sessions"
	"golang.org/x/time/rate"

	"drover/handlers"
	"drover/internal/access"
	"drover/provision/team"
	"drover/views"
)

// recheckEvery is how long a stream may outlive its reader's session, token or roles.
const recheckEvery = 5 * time.Second

// failuresAudited is how many failed sign-ins in a row are audited. After them it is one a minute.
const failuresAudited = 20

// gate decides who a request is from: the holder of the owner's token, of a named token, or of a session.
type gate struct {
	team *team.Team
	// provider is nil unless people sign in with OpenID Connect.
	provider *provider
	// open lets everyone in as the owner.
	open    bool
	secret  string
	token   []byte
	cookies *sessions.CookieStore
	cookie  string
	// failedSignIns and failedBearers keep strangers from filling the audit log, and a script from hiding a person's guesses.
	failedSignIns, failedBearers *rate.Limiter
}

func newGate(config Config, secret string, people *team.Team) *gate {
	g := &gate{team: people, open: config.Open, secret: secret}
	g.failedSignIns, g.failedBearers = rate.NewLimiter(rate.Every(time.Minute), failuresAudited), rate.NewLimiter(rate.Every(time.Minute), failuresAudited)
	if config.OpenID.ClientID != "" {
		g.provider = &provider{OpenID: config.OpenID, base: config.BaseURL}
	}
	g.token = g.derive("token", config.Token)
	// The token is part of the key, so that changing it ends every session.
	g.cookies = sessions.NewCookieStore(g.derive("session", config.Token), g.derive("cipher", config.Token))
	https := config.BaseURL != nil && config.BaseURL.Scheme == "https"
	g.cookies.Options = &sessions.Options{Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: https}
	g.cookies.MaxAge(int(ownerSession / time.Second))
	// Browsers share cookies between ports, so two servers on one host must not share a name.
	g.cookie = "drover-" + hex.EncodeToString(g.derive("cookie", "")[:4])
	if https {
		g.cookie = "__Host-" + g.cookie // which keeps a sibling domain from planting one
	}
	return g
}

func (g *gate) derive(purpose, text string) []byte {
	mac := hmac.New(sha256.New, []byte(g.secret))
	mac.Write([]byte(purpose + "\x00" + text))
	return mac.Sum(nil)
}

func (g *gate) isToken(text string) bool {
	return hmac.Equal(g.derive("token", strings.TrimSpace(text)), g.token)
}

// sessionOf returns the secret in the request's cookie. One that is forged or too old holds none.
func (g *gate) sessionOf(r *http.Request) string {
	cookie, _ := g.cookies.New(r, g.cookie)
	session, _ := cookie.Values["session"].(string)
	return session
}

// credential is what a request presents.
type credential struct {
	bearer         bool
	token, session string
}

func (g *gate) credentialOf(r *http.Request) credential {
	// Other schemes are left to a proxy in front, which may ask for a password of its own.
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return credential{bearer: true, token: strings.TrimSpace(token)}
	}
	return credential{session: g.sessionOf(r)}
}

// identify returns the actor behind a credential, or the zero Actor.
func (g *gate) identify(ctx context.Context, c credential) (actor access.Actor, err error) {
	switch {
	case c.bearer && !g.isToken(c.token):
		actor, err = g.team.ByToken(ctx, c.token)
		if g.open && err == nil && actor.Name == "" {
			return access.Owner, nil
		}
	case c.bearer, g.open:
		return access.Owner, nil
	case c.session != "":
		actor, err = g.team.BySession(ctx, c.session)
	}
	if err != nil || !actor.IsAnywhere(access.Viewer) {
		return access.Actor{}, err
	}
	return actor, nil
}

// require lets only a known actor through. A person is sent to sign in, and comes back afterwards.
func (g *gate) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		presented := g.credentialOf(r)
		actor, err := g.identify(r.Context(), presented)
		if err != nil {
			fail(w, r, err)
			return
		}
		if actor.Name == "" {
			if presented.bearer {
				g.auditFailure(r, g.failedBearers, "A request came with a token that is wrong, expired or revoked.")
			}
			turnAway(w, r)
			return
		}
		frame := views.FrameOf(r.Context())
		frame.Projects, frame.CanSignOut = actor.Among(access.Viewer, frame.Projects), presented.session != "" && !g.open
		ctx := views.WithFrame(access.NewContext(r.Context(), actor), frame)
		if r.Method != http.MethodGet {
			g.auditing(next).ServeHTTP(w, r.WithContext(ctx))
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(recheckEvery, func() { g.endIfChanged(ctx, cancel, presented, actor) }).Stop()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// endIfChanged ends a long request, which is a stream, once its actor is no longer the same. The client then connects
// again, and is turned away or served under its new roles.
func (g *gate) endIfChanged(ctx context.Context, end func(), presented credential, was access.Actor) {
	defer end()
	ticks := time.NewTicker(recheckEvery)
	defer ticks.Stop()
	for {
		if is, err := g.identify(ctx, presented); err != nil || is.Name != was.Name || !maps.Equal(is.Roles, was.Roles) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}

// auditing records the changes that were refused for want of a role.
func (g *gate) auditing(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(answer, r)
		if answer.Status() != http.StatusForbidden || r.Method == http.MethodHead {
			return
		}
		err := g.team.NoteRefusal(context.WithoutCancel(r.Context()), handlers.Actor(r), r.Method+" "+r.URL.EscapedPath())
		if err != nil {
			slog.WarnContext(r.Context(), "a refusal was not audited", "error", err)
		}
	})
}

// auditFailure records a try to get in that proved nothing, as far as the limit allows.
func (g *gate) auditFailure(r *http.Request, limit *rate.Limiter, detail string) {
	if !limit.Allow() {
		return
	}
	from, _, _ := net.SplitHostPort(r.RemoteAddr)
	if err := g.team.NoteFailedSignIn(context.WithoutCancel(r.Context()), detail+" It came from "+from+"."); err != nil {
		slog.WarnContext(r.Context(), "a failed sign-in was not audited", "error", err)
	}
}

func turnAway(w http.ResponseWriter, r *http.Request) {
	switch {
	case isAPI(r), handlers.IsHTMX(r), r.Header.Get("Authorization") != "":
		w.Header().Set("WWW-Authenticate", "Bearer")
		fail(w, r, handlers.NewFailure(http.StatusUnauthorized, "unauthenticated", "Not signed in",
			"The token is missing or wrong, or has expired or been revoked. Send one as \"Authorization: Bearer\"; the command line reads it from DROVER_TOKEN."))
	case r.Method == http.MethodGet && r.URL.RequestURI() != "/":
		http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
	default:
		http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
	}
}
