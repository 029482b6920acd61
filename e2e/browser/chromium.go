package browser

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

// shared is the one Chromium of a test binary. The first test that needs it starts it.
var shared struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

// Main runs a package's tests, and then stops the browser. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	if shared.stop != nil {
		shared.stop()
	}
}

// newTab opens a tab that shares no cookies, storage or connections with any other.
func newTab(t testing.TB) (tab context.Context, closeTab func()) {
	t.Helper()
	path := findChromium(t)
	shared.once.Do(func() { shared.ctx, shared.stop, shared.err = startChromium(path) })
	if shared.err != nil {
		t.Fatalf("starting %s: %v", path, shared.err)
	}
	return chromedp.NewContext(shared.ctx, chromedp.WithNewBrowserContext())
}

func startChromium(path string) (browser context.Context, stop func(), err error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Even headless, a full Chromium draws parts of each window as web pages, in processes of their own.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
	browser, closeFirstTab := chromedp.NewContext(allocator)
	stop = func() {
		// Debian starts the headless shell from a script, and killing that would not stop it.
		_ = chromedp.Cancel(browser)
		closeFirstTab()
		stopProcess()
	}
	return browser, stop, chromedp.Do(browser)
}

func findChromium(t testing.TB) string {
	t.Helper()
	// The headless shell is the same engine without the windows around it, and takes half the processor time.
	for _, name := range []string{os.Getenv("DROVER_TEST_CHROMIUM"), "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "no Chromium on PATH or in DROVER_TEST_CHROMIUM"
	if os.Getenv("DROVER_TEST_BROWSER") == "required" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}
