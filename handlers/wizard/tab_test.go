package wizard_test

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"drover/internal/access"
	"drover/internal/plan"
	"drover/views/wizard/formtest"
	"drover/web/webtest"
)

// tab is a browser tab without scripts.
type tab struct {
	*formtest.Page
	webtest.Response
	t      testing.TB
	server *webtest.Server
}

func open(t testing.TB, server *webtest.Server, response webtest.Response) *tab {
	t.Helper()
	page, err := formtest.Read(strings.NewReader(response.Body))
	if err != nil {
		t.Fatal(err)
	}
	return &tab{Page: page, Response: response, t: t, server: server}
}

func begin(t testing.TB, server *webtest.Server, preset string) *tab {
	t.Helper()
	return open(t, server, server.Post("/new", url.Values{"preset": {preset}})).want(http.StatusOK)
}

func edit(t testing.TB, server *webtest.Server, planID string) *tab {
	t.Helper()
	return open(t, server, server.Post("/plans/"+planID+"/draft", nil)).want(http.StatusOK)
}

func (b *tab) draftID() string { return strings.Split(b.Path, "/")[2] }

func (b *tab) visit(step string) *tab {
	b.t.Helper()
	return open(b.t, b.server, b.server.Get(strings.TrimSuffix("/drafts/"+b.draftID()+"/"+step, "/")))
}

// send posts the form with some controls changed, as pairs of a name and a value.
func (b *tab) send(pairs ...string) *tab {
	b.t.Helper()
	values := maps.Clone(b.Values)
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return open(b.t, b.server, b.server.Post(b.Path, values))
}

func (b *tab) press(words string, pairs ...string) *tab {
	b.t.Helper()
	button, ok := b.Button(words)
	if !ok {
		b.t.Fatalf("%s has no button %q: %s", b.Path, words, b.Text)
	}
	return b.send(append(pairs, button.Name, button.Value)...)
}

func (b *tab) want(status int, texts ...string) *tab {
	b.t.Helper()
	if b.Status != status {
		b.t.Fatalf("%s has status %d, want %d: %s", b.Path, b.Status, status, b.Text)
	}
	for _, text := range texts {
		if !strings.Contains(b.Text, text) {
			b.t.Fatalf("%s does not say %q: %s", b.Path, text, b.Text)
		}
	}
	return b
}

func (b *tab) at(part string) *tab {
	b.t.Helper()
	if !strings.Contains(b.Path, part) {
		b.t.Fatalf("at %s, want %s: %s", b.Path, part, b.Text)
	}
	return b
}

func (b *tab) plan() *plan.Plan {
	b.t.Helper()
	draft, err := b.server.Service.Draft(b.t.Context(), access.Owner, b.draftID())
	if err != nil {
		b.t.Fatal(err)
	}
	return draft.Plan
}

// states holds the draft to pairs of a path and its value.
func (b *tab) states(pairs ...string) *tab {
	b.t.Helper()
	p := b.plan()
	for i := 0; i < len(pairs); i += 2 {
		if got := p.Get(pairs[i]); got != pairs[i+1] {
			b.t.Errorf("%s is %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
	return b
}
