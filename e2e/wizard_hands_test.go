package e2e

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"drover/e2e/browser"
)

// filler works the wizard's forms, with the pointer or by keyboard alone. Controls are found by name, because labels
// repeat from card to card.
type filler struct {
	*browser.Page
	t        *testing.T
	keyboard bool
}

func control(name string) string { return fmt.Sprintf("#step [name=%q]:not([type=hidden])", name) }

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func (f filler) holds(format string, args ...any) bool {
	f.t.Helper()
	return browser.Eval[bool](f.Page, "Boolean("+fmt.Sprintf(format, args...)+")")
}

// rest waits until the draft is saved and drawn again.
func (f filler) rest() {
	f.t.Helper()
	f.Wait(`tester.settled() && !("saving" in document.documentElement.dataset)`)
}

func (f filler) keys(keys string, modifiers ...chromedp.Modifier) {
	f.t.Helper()
	f.Keys(keys, modifiers...)
	f.rest()
}

// tabTo moves the focus to an element, or into its group of radio buttons.
func (f filler) tabTo(target string) {
	f.t.Helper()
	const most = 150
	for range most {
		switch browser.Eval[int](f.Page, fmt.Sprintf(`((e, at) => at === e || e.type === "radio" && at.name === e.name ? 0
			: at.compareDocumentPosition(e) & Node.DOCUMENT_POSITION_FOLLOWING ? 1 : -1)(%s, document.activeElement)`, target)) {
		case 0:
			return
		case 1:
			f.Keys(kb.Tab)
		default:
			f.Keys(kb.Tab, chromedp.ModifierShift)
		}
	}
	f.t.Fatalf("the Tab key never reaches %s", target)
}

func (f filler) activate(target, key string) {
	f.t.Helper()
	f.Wait(target)
	f.unfold(target)
	if f.keyboard {
		f.tabTo(target)
		f.keys(key)
		return
	}
	f.holds("%s.click()", target)
	f.rest()
}

// unfold opens the folds around an element.
func (f filler) unfold(target string) {
	f.t.Helper()
	if fold := target + ".closest(':not(summary)').parentElement.closest('details:not([open])')"; f.holds("%s", fold) {
		f.activate(fold+".querySelector('summary')", kb.Enter)
	}
}

// press presses the last button or link whose words start with the given ones.
func (f filler) press(words string) {
	f.t.Helper()
	f.activate(fmt.Sprintf("[...document.querySelectorAll('main :is(button, a)')].findLast(b => b.textContent.trim().startsWith(%q))", words), kb.Enter)
}

// set gives controls their values: pairs of a name and a text, an option's value, or a tick's.
func (f filler) set(pairs ...string) {
	f.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		name, value := pairs[i], pairs[i+1]
		target, option := element(control(name)), element(fmt.Sprintf("%s[value=%q]", control(name), value))
		f.Wait(target)
		f.unfold(target)
		switch kind := browser.Eval[string](f.Page, target+".type"); {
		case kind == "checkbox" && value == "":
			f.activate(element(control(name)+":checked"), " ")
		case kind == "checkbox", kind == "radio" && !f.keyboard:
			f.activate(option, " ")
		case kind == "radio":
			f.arrowTo(option, "(e => e.checked ? 0 : document.activeElement.compareDocumentPosition(e) & Node.DOCUMENT_POSITION_FOLLOWING ? 1 : -1)("+option+")")
		case !f.keyboard:
			f.Fill(name, value)
			f.rest()
		case kind == "select-one":
			f.arrowTo(target, fmt.Sprintf("(e => [...e.options].findIndex(o => o.value === %q || o.text === %[1]q) - e.selectedIndex)(%s)", value, target))
		default:
			f.tabTo(target)
			f.keys("a", chromedp.ModifierCtrl)
			f.keys(kb.Backspace + value + kb.Tab)
		}
	}
}

// arrowTo presses the arrow keys in a control until the distance to the wanted option is 0.
func (f filler) arrowTo(target, distance string) {
	f.t.Helper()
	const most = 60
	f.Wait(target)
	f.tabTo(target)
	for range most {
		switch away := browser.Eval[int](f.Page, distance); {
		case away == 0:
			return
		case away > 0:
			f.keys(kb.ArrowDown)
		default:
			f.keys(kb.ArrowUp)
		}
	}
	f.t.Fatalf("the arrow keys never reach the option in %s", target)
}

// machine finds a type in the table and chooses it.
func (f filler) machine(path, name string) {
	f.t.Helper()
	f.set("search", name, path, name)
}

// image chooses a publisher and then one of its images, both by their words.
func (f filler) image(owner, system, image string) {
	f.t.Helper()
	f.set(owner+".sourceImage:system", system, owner+".sourceImage", image)
}

// metadata adds an entry, which is the plan's index'th.
func (f filler) metadata(index int, key, value string) {
	f.t.Helper()
	f.press("Add a metadata entry")
	entry := fmt.Sprintf("instance.metadata.items[%d]", index)
	f.set(entry+".key", key, entry+".value", value)
}

// next goes on, and must arrive at the step of this title.
func (f filler) next(title string) {
	f.t.Helper()
	f.activate(element("#next"), kb.Enter)
	if at := browser.Eval[string](f.Page, element("#wizard-main h2")+".textContent"); at != title {
		f.t.Fatalf("the wizard is at %q, not %q:\n%s", at, title, browser.Eval[string](f.Page, element("#wizard-main")+".innerText"))
	}
}
