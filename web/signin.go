package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/sessions"

	"drover/handlers"
	"drover/internal/access"
	"drover/views"
)

const sessionLife = 7 * 24 * time.Hour

// gate decides who a request is from: the holder of the owner's token, or of a cookie that was traded for it.
type gate struct {
	// open lets everyone in as the owner.
	open    bool
	secret  string
	token   []byte
	cookies *sessions.CookieStore
	cookie  string
}

func newGate(secret, token string, open, https bool) *gate {
	g := &gate{open: open, secret: secret}
	g.token = g.derive("token", token)
	// The token is part of the key, so that changing it ends every session.
	g.cookies = sessions.NewCookieStore(g.derive("session", token))
	g.cookies.Options = &sessions.Options{Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: https}
	g.cookies.MaxAge(int(sessionLife / time.Second))
	// Browsers share cookies between ports, so two servers on one host must not share a name.
	g.cookie = "drover-" + hex.EncodeToString(g.derive("cookie", "")[:4])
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

// session returns the request's session. A cookie that is forged or too old gives an empty one.
func (g *gate) session(r *http.Request) *sessions.Session {
	session, _ := g.cookies.New(r, g.cookie)
	return session
}

// identify returns the actor behind a request, or the zero Actor, and whether a cookie named them.
func (g *gate) identify(r *http.Request) (actor access.Actor, bySession bool) {
	// Other schemes are left to a proxy in front, which may ask for a password of its own.
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch bearer := strings.EqualFold(scheme, "Bearer"); {
	case g.open, bearer && g.isToken(token):
		return access.Owner, false
	case bearer:
		return access.Actor{}, false
	}
	if g.session(r).Values["actor"] == access.Owner.Name {
		return access.Owner, true
	}
	return access.Actor{}, false
}

// require lets only a known actor through. A person is sent to sign in, and comes back afterwards.
func (g *gate) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		actor, bySession := g.identify(r)
		if actor.Name == "" {
			turnAway(w, r)
			return
		}
		frame := views.FrameOf(r.Context())
		frame.Projects, frame.CanSignOut = actor.Among(access.Viewer, frame.Projects), bySession
		next.ServeHTTP(w, r.WithContext(views.WithFrame(access.NewContext(r.Context(), actor), frame)))
	})
}

func turnAway(w http.ResponseWriter, r *http.Request) {
	switch {
	case isAPI(r), handlers.IsHTMX(r), r.Header.Get("Authorization") != "":
		w.Header().Set("WWW-Authenticate", "Bearer")
		fail(w, r, handlers.NewFailure(http.StatusUnauthorized, "unauthenticated", "Not signed in",
			"The token is missing or wrong. Send the server's token as \"Authorization: Bearer\"; the command line reads it from DROVER_TOKEN."))
	case r.Method == http.MethodGet && r.URL.RequestURI() != "/":
		http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
	default:
		http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
	}
}

func (g *gate) signInPage(w http.ResponseWriter, r *http.Request) error {
	next := localPath(r.URL.Query().Get("next"))
	if actor, _ := g.identify(r); actor.Name != "" {
		return handlers.Redirect(w, r, next)
	}
	return handlers.Render(w, r, http.StatusOK, views.SignIn(next, false))
}

func (g *gate) signIn(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.ParseForm(r); err != nil {
		return err
	}
	next := localPath(r.PostForm.Get("next"))
	if !g.isToken(r.PostForm.Get("token")) {
		return handlers.Render(w, r, http.StatusUnprocessableEntity, views.SignIn(next, true))
	}
	session := g.session(r)
	session.Values["actor"] = access.Owner.Name
	if err := g.cookies.Save(r, w, session); err != nil {
		return fmt.Errorf("starting a session: %w", err)
	}
	return handlers.Redirect(w, r, next)
}

func (g *gate) signOut(w http.ResponseWriter, r *http.Request) error {
	session := g.session(r)
	clear(session.Values)
	session.Options.MaxAge = -1
	if err := g.cookies.Save(r, w, session); err != nil {
		return fmt.Errorf("ending a session: %w", err)
	}
	return handlers.Redirect(w, r, "/sign-in")
}

// localPath returns next if it is a path of this server, and otherwise the home page. Browsers read a backslash as a
// slash and drop tabs, which url.Parse refuses.
func localPath(next string) string {
	_, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
