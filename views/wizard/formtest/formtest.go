// Package formtest reads a wizard page as a browser would, for tests that post it back without one.
package formtest

import (
	"io"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Button is a submit button, with its words.
type Button struct{ Words, Name, Value string }

// Page is the form of a wizard page.
type Page struct {
	// Values is what the form sends if nothing is touched.
	Values  url.Values
	Buttons []Button
	// Options holds the values that each drop-down list or group of radio buttons offers.
	Options url.Values
	// IDs are those of all elements, in order.
	IDs []string
	// Text is all that the page says.
	Text string
}

// Read parses a page.
func Read(page io.Reader) (*Page, error) {
	root, err := html.Parse(page)
	if err != nil {
		return nil, err
	}
	p := &Page{Values: url.Values{}, Options: url.Values{}, Text: words(root)}
	for node := range root.Descendants() {
		if id, ok := attribute(node, "id"); ok {
			p.IDs = append(p.IDs, id)
		}
		if node.Type == html.ElementNode {
			p.control(node)
		}
	}
	return p, nil
}

var (
	oneLine = strings.NewReplacer("\r", "", "\n", "")
	crlf    = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n")
)

func (p *Page) control(node *html.Node) {
	name, _ := attribute(node, "name")
	value, _ := attribute(node, "value")
	kind, _ := attribute(node, "type")
	_, checked := attribute(node, "checked")
	send := func(value string) { p.Values.Add(crlf.Replace(name), crlf.Replace(value)) }
	switch {
	case node.Data == "button":
		p.Buttons = append(p.Buttons, Button{words(node), name, value})
	case node.Data == "textarea":
		send(text(node))
	case node.Data == "select":
		send(p.selected(node, name))
	case node.Data != "input":
	case kind == "radio" || kind == "checkbox":
		p.Options.Add(name, value)
		if checked {
			send(value)
		}
	case kind == "hidden":
		send(value)
	default:
		send(oneLine.Replace(value))
	}
}

func (p *Page) selected(list *html.Node, name string) (chosen string) {
	for node := range list.Descendants() {
		if node.Data != "option" || node.Type != html.ElementNode {
			continue
		}
		value, _ := attribute(node, "value")
		if _, selected := attribute(node, "selected"); selected || !p.Options.Has(name) {
			chosen = value
		}
		p.Options.Add(name, value)
	}
	return chosen
}

// Button finds the first button whose words start with the given ones.
func (p *Page) Button(words string) (Button, bool) {
	index := slices.IndexFunc(p.Buttons, func(b Button) bool { return strings.HasPrefix(b.Words, words) })
	if index < 0 {
		return Button{}, false
	}
	return p.Buttons[index], true
}

func attribute(node *html.Node, key string) (string, bool) {
	for _, attr := range node.Attr {
		if attr.Key == key {
			return attr.Val, true
		}
	}
	return "", false
}

func text(node *html.Node) string {
	var all strings.Builder
	for inner := range node.Descendants() {
		if inner.Type == html.TextNode {
			all.WriteString(inner.Data)
		}
	}
	return all.String()
}

func words(node *html.Node) string { return strings.Join(strings.Fields(text(node)), " ") }
