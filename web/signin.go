package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"drover/handlers"
	"drover/internal/access"
	"drover/views"
)

// A person's session is short, since Drover does not hear when their provider closes their account.
const (
	personSession = 12 * time.Hour
	ownerSession  = 7 * 24 * time.Hour
)

func (g *gate) signInPage(w http.ResponseWriter, r *http.Request) error {
	next := localPath(r.URL.Query().Get("next"))
	if actor, err := g.identify(r.Context(), g.credentialOf(r)); err != nil {
		return err
	} else if actor.Name != "" {
		return handlers.Redirect(w, r, next)
	}
	return handlers.Render(w, r, http.StatusOK, views.SignIn(g.door(next)))
}

func (g *gate) door(next string) views.Door {
	door := views.Door{Next: next}
	if g.provider != nil {
		door.Provider = g.provider.name()
	}
	return door
}

// signIn trades the owner's token for a session.
func (g *gate) signIn(w http.ResponseWriter, r *http.Request) error {
	door := g.door(localPath(r.PostForm.Get("next")))
	door.WrongToken = !g.isToken(r.PostForm.Get("token"))
	if door.WrongToken {
		g.auditFailure(r, g.failedSignIns, "A wrong owner's token was entered.")
		return handlers.Render(w, r, http.StatusUnprocessableEntity, views.SignIn(door))
	}
	if err := g.admit(w, r, access.Owner.Person, ownerSession); err != nil {
		return err
	}
	return handlers.Redirect(w, r, door.Next)
}

// admit gives the browser a new session, in place of any that it had.
func (g *gate) admit(w http.ResponseWriter, r *http.Request, person access.Person, length time.Duration) error {
	if err := g.team.SignOut(r.Context(), g.sessionOf(r)); err != nil {
		return err
	}
	session, err := g.team.SignIn(r.Context(), person, length)
	if err != nil {
		return err
	}
	return g.setCookie(w, r, g.cookie, length, map[any]any{"session": session})
}

// setCookie seals values into a cookie. With none, it deletes the cookie.
func (g *gate) setCookie(w http.ResponseWriter, r *http.Request, name string, life time.Duration, values map[any]any) error {
	cookie, _ := g.cookies.New(r, name) // one that cannot be read is replaced
	cookie.Values, cookie.Options.MaxAge = values, int(life/time.Second)
	if values == nil {
		cookie.Values, cookie.Options.MaxAge = map[any]any{}, -1
	}
	if err := g.cookies.Save(r, w, cookie); err != nil {
		return fmt.Errorf("setting a cookie: %w", err)
	}
	return nil
}

func (g *gate) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := g.team.SignOut(r.Context(), g.sessionOf(r)); err != nil {
		return err
	}
	if err := g.setCookie(w, r, g.cookie, 0, nil); err != nil {
		return err
	}
	return handlers.Redirect(w, r, "/sign-in")
}

// localPath returns next if it is a path of this server, and otherwise the home page. Browsers read a backslash as a
// slash and drop tabs, which url.Parse refuses. A longer path would not fit in the cookie that carries it.
func localPath(next string) string {
	const longest = 1500
	_, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) || len(next) > longest {
		return "/"
	}
	return next
}
