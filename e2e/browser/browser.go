// Package browser drives headless Chromium for tests. Every method waits for what it needs and fails the test if that
// never comes, and an error in the browser's console fails the test too. A package's tests share one browser, in
// which each has a profile of its own, so they may run in parallel.
//
// Without Chromium a test is skipped, unless DROVER_TEST_BROWSER is "required". DROVER_TEST_CHROMIUM names a browser
// that is not on PATH, and DROVER_TEST_SCREENSHOTS a folder in which Inspect saves its pictures.
package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var (
	//go:embed page.js
	testerScript string
	//go:embed third_party/axe.min.js
	axeScript string
)

// patience bounds every wait. It is generous because only a failing test uses it up.
const patience = 60 * time.Second

// Page is one tab.
type Page struct {
	t      testing.TB
	ctx    context.Context
	origin string

	mu      sync.Mutex
	errors  []string
	allowed []string
}

// Open opens a tab for the site at origin, and closes it when the test ends.
func Open(t testing.TB, origin string) *Page {
	t.Helper()
	ctx, closeTab := newTab(t)
	// A form that comes back with its errors is logged as a failed load.
	p := &Page{t: t, ctx: ctx, origin: origin, allowed: []string{"status of 422"}}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
		for _, message := range p.errors {
			t.Errorf("in the browser's console: %s", message)
		}
	})
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: testerScript})
	p.must("opening a tab", err)
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			p.note(message)
		}
	})
	p.emulate(views[0])
	return p
}

func (p *Page) note(message chromedp.ConsoleMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	allowed := slices.ContainsFunc(p.allowed, func(part string) bool { return strings.Contains(message.Text, part) })
	if !allowed && (message.Type == chromedp.ConsoleError || message.IsException()) {
		p.errors = append(p.errors, message.Text+" "+message.URL)
	}
}

// Allow lets console errors that contain the text pass from now on, such as "status of 404".
func (p *Page) Allow(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowed = append(p.allowed, text)
}

// Visit loads a path of the site.
func (p *Page) Visit(path string) {
	p.t.Helper()
	_, err := run(p, chromedp.Navigate(p.origin+path))
	p.must("visiting "+path, err)
	p.settle()
}

// Click presses the link, button, label or summary whose words are, or else start with, the given ones. It returns
// once the page that this loads, or the htmx request that it makes, has arrived.
func (p *Page) Click(words string) {
	p.t.Helper()
	p.Wait(call("click", words))
	p.settle()
}

// ClickOn is Click for the first visible match of a CSS selector.
func (p *Page) ClickOn(selector string) {
	p.t.Helper()
	p.Wait(call("clickOn", selector))
	p.settle()
}

// Fill sets the input, text area or drop-down list with the given label or name.
func (p *Page) Fill(label, value string) {
	p.t.Helper()
	p.Wait(call("fill", label, value))
	p.settle()
}

// Keys types on the keyboard, with the constants of chromedp/kb for keys that have no character. It returns once what
// they set off has arrived.
func (p *Page) Keys(keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	_, err := run(p, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
	p.must("typing "+keys, err)
	p.settle()
}

// Upload chooses a file for the input that a CSS selector matches.
func (p *Page) Upload(selector, path string) {
	p.t.Helper()
	_, err := run(p, chromedp.SetUploadFiles(chromedp.CSS(selector), []string{path}))
	p.must("choosing "+path, err)
}

// Value returns what the input with the given label or name holds.
func (p *Page) Value(label string) string {
	p.t.Helper()
	return Eval[string](p, call("value", label))
}

// See waits until the page shows each text.
func (p *Page) See(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.Wait(call("shows", text))
	}
}

// Shows reports whether the page shows the text now.
func (p *Page) Shows(text string) bool {
	p.t.Helper()
	return Eval[bool](p, call("shows", text))
}

// Path returns the path and query of the page's address.
func (p *Page) Path() string {
	p.t.Helper()
	return Eval[string](p, "location.pathname + location.search")
}

// Wait waits until a JavaScript expression is true, in this document or a later one.
func (p *Page) Wait(expression string) {
	p.t.Helper()
	tick := time.NewTicker(40 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); ; <-tick.C {
		holds, err := run(p, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("%s never held (last error: %v). %s shows:\n%s", expression, err, p.Path(), Eval[string](p, "document.body.innerText"))
		}
	}
}

// Eval returns the value of a JavaScript expression, or of the promise that it makes.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	value, err := run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	p.must(fmt.Sprintf("evaluating %.80s", expression), err)
	return value
}

type view struct {
	name, scheme  string
	width, height int64
}

// views are the ways in which a page is inspected. Tests run in the first.
var views = []view{{"light", "light", 1440, 900}, {"dark-narrow", "dark", 390, 844}}

// moreViews are only photographed.
var moreViews = []view{{"dark", "dark", 1440, 900}, {"narrow", "light", 390, 844}}

// Inspect fails the test if the page breaks one of axe's accessibility rules, scrolls sideways or has a table's button
// off the screen, whether light and wide or dark and narrow. The name is that of its screenshots.
func (p *Page) Inspect(name string) {
	p.t.Helper()
	if !Eval[bool](p, "'axe' in window") {
		Eval[bool](p, axeScript+";true")
	}
	for _, view := range views {
		p.emulate(view)
		for _, fault := range Eval[[]string](p, call("faults")) {
			p.t.Errorf("%s, %s: %s", name, view.name, fault)
		}
	}
	if folder := os.Getenv("DROVER_TEST_SCREENSHOTS"); folder != "" {
		p.must("making "+folder, os.MkdirAll(folder, 0o750))
		for _, view := range slices.Concat(views, moreViews) {
			p.emulate(view)
			picture, err := run(p, chromedp.FullScreenshot(100))
			p.must("taking a screenshot", err)
			p.must("saving a screenshot", os.WriteFile(filepath.Join(folder, name+"-"+view.name+".png"), picture, 0o600))
		}
	}
	p.emulate(views[0])
}

// InspectVariant is Inspect for another state of a kind of page that some test inspects already. Axe is slow, so make
// test leaves these to make test-all.
func (p *Page) InspectVariant(name string) {
	p.t.Helper()
	if !testing.Short() {
		p.Inspect(name)
	}
}

func (p *Page) emulate(v view) {
	p.t.Helper()
	_, err := run(p, chromedp.EmulateViewport(v.width, v.height))
	p.must("sizing the window", err)
	_, err = chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: v.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	p.must("choosing the colour scheme", err)
}

func (p *Page) settle() {
	p.t.Helper()
	p.Wait(call("settled"))
}

func (p *Page) must(doing string, err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%s: %v", doing, err)
	}
}

func run[T any](p *Page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// call writes a call to a function of page.js.
func call(function string, arguments ...string) string {
	list, _ := json.Marshal(append([]string{}, arguments...)) // strings always marshal
	return fmt.Sprintf("tester.%s(...%s)", function, list)
}
