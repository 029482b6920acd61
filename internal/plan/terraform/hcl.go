package terraform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"drover/internal/plan"
)

const (
	indent = "  "
	// lineWidth is where comments are wrapped, and shortList the most that a list on one line may take.
	lineWidth, shortList = 100, 60
)

func token(kind hclsyntax.TokenType, text string) hclwrite.Tokens {
	return hclwrite.Tokens{{Type: kind, Bytes: []byte(text)}}
}

func newline() hclwrite.Tokens { return token(hclsyntax.TokenNewline, "\n") }

// comment wraps text into lines of comment. No space in the text, of any kind, can end one.
func comment(into *hclwrite.Body, text string) {
	line := "#"
	for word := range strings.FieldsSeq(text) {
		if len(line)+len(word) >= lineWidth && line != "#" {
			into.AppendUnstructuredTokens(token(hclsyntax.TokenComment, line+"\n"))
			line = "#"
		}
		line += " " + word
	}
	into.AppendUnstructuredTokens(token(hclsyntax.TokenComment, line+"\n"))
}

// fill writes a body's arguments, then those of them that are maps, then its blocks.
func (b *body) fill(into *hclwrite.Body, depth int) {
	started := false
	apart := func() {
		if started {
			into.AppendNewline()
		}
		started = true
	}
	for _, a := range b.arguments {
		if objectOf(a.value) == nil {
			into.SetAttributeRaw(a.name, tokensOf(a.value, depth))
			started = true
		}
	}
	for _, a := range b.arguments {
		if objectOf(a.value) != nil {
			apart()
			into.SetAttributeRaw(a.name, tokensOf(a.value, depth))
		}
	}
	for _, inner := range b.blocks {
		apart()
		inner.fill(into.AppendNewBlock(inner.name, nil).Body(), depth+1)
	}
}

func tokensOf(v any, depth int) hclwrite.Tokens {
	switch v := v.(type) {
	case string:
		if tokens := heredoc(v, depth); tokens != nil {
			return tokens
		}
		return quoted(v)
	case []any:
		return listTokens(v)
	case object:
		var entries []hclwrite.ObjectAttrTokens
		for _, key := range slices.Sorted(maps.Keys(v)) {
			name := quoted(key)
			if hclsyntax.ValidIdentifier(key) && !slices.Contains([]string{"for", "null", "true", "false"}, key) {
				name = hclwrite.TokensForIdentifier(key)
			}
			entries = append(entries, hclwrite.ObjectAttrTokens{Name: name, Value: tokensOf(v[key], depth+1)})
		}
		return hclwrite.TokensForObject(entries)
	default: // a number, a boolean or a reference
		return token(hclsyntax.TokenIdent, fmt.Sprint(v))
	}
}

// quoted writes text so that Terraform evaluates nothing in it.
func quoted(text string) hclwrite.Tokens {
	tokens := hclwrite.TokensForValue(cty.StringVal(text))
	// HCL misreads a run of dollars or percent signs before a brace, however it is doubled, but not their code points.
	if strings.Contains(text, "$${") || strings.Contains(text, "%%{") {
		literal := strings.NewReplacer("$${", `\u0024{`, "%%{", `\u0025{`, "$", `\u0024`, "%", `\u0025`).Replace(string(tokens[1].Bytes))
		tokens[1].Bytes = []byte(literal)
	}
	return tokens
}

func listTokens(items []any) hclwrite.Tokens {
	elements := make([]hclwrite.Tokens, len(items))
	for i, item := range items {
		if text, ok := item.(string); ok {
			elements[i] = quoted(text)
		} else {
			elements[i] = tokensOf(item, 0)
		}
	}
	if len(items) < 2 || len(fmt.Sprint(items...)) <= shortList {
		return hclwrite.TokensForTuple(elements)
	}
	tokens := append(token(hclsyntax.TokenOBrack, "["), newline()...)
	for _, element := range elements {
		tokens = append(tokens, slices.Concat(element, token(hclsyntax.TokenComma, ","), newline())...)
	}
	return append(tokens, token(hclsyntax.TokenCBrack, "]")...)
}

var templateMarks = strings.NewReplacer("${", "$${", "%{", "%%{")

// heredoc writes a script line by line. It returns nil unless HCL reads that back as the very same text.
func heredoc(text string, depth int) hclwrite.Tokens {
	if !strings.HasSuffix(text, "\n") || strings.ContainsFunc(text, plan.IsControl) {
		return nil
	}
	margin := strings.Repeat(indent, depth)
	var lines strings.Builder
	for line := range strings.Lines(templateMarks.Replace(text)) {
		if strings.TrimSpace(line) != "" {
			lines.WriteString(margin + indent)
		}
		lines.WriteString(line)
	}
	tokens := slices.Concat(token(hclsyntax.TokenOHeredoc, "<<-EOT\n"), token(hclsyntax.TokenStringLit, lines.String()),
		token(hclsyntax.TokenCHeredoc, margin+"EOT"))
	expression, problems := hclsyntax.ParseExpression(append(tokens.Bytes(), '\n'), "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil
	}
	if read, problems := expression.Value(nil); problems.HasErrors() || !read.RawEquals(cty.StringVal(text)) {
		return nil
	}
	return tokens
}
