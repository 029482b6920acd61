package browser

import "github.com/chromedp/chromedp"

// Keys types on the keyboard, with the constants of chromedp/kb for keys that have no character. It returns once what
// they set off has arrived.
func (p *Page) Keys(keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	_, err := run(p, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
	p.must("typing "+keys, err)
	p.settle()
}
