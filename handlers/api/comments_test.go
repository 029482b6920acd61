package api_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite comments.json")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommentsAreThoseOfTheStructs(t *testing.T) {
	files, err := filepath.Glob("*.go")
	must(t, err)
	comments := map[string]string{}
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments)
		must(t, err)
		for _, declared := range parsed.Decls {
			if types, ok := declared.(*ast.GenDecl); ok && types.Tok == token.TYPE {
				addComments(comments, types.Specs[0].(*ast.TypeSpec), types.Doc)
			}
		}
	}
	want, err := json.MarshalIndent(comments, "", " ")
	must(t, err)
	if *update {
		must(t, os.WriteFile("comments.json", append(want, '\n'), 0o644))
	}
	have, err := os.ReadFile("comments.json")
	must(t, err)
	if !bytes.Equal(bytes.Join(bytes.Fields(have), nil), bytes.Join(bytes.Fields(want), nil)) {
		t.Error("comments.json is out of date: run go test ./handlers/api -run TestComments -update")
	}
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

var capitalized = regexp.MustCompile(`\b[A-Z]\w*`)

// addComments gives a field its own comment, or the one above it if that names it too, with JSON's names for Go's.
func addComments(comments map[string]string, spec *ast.TypeSpec, doc *ast.CommentGroup) {
	fields, isStruct := spec.Type.(*ast.StructType)
	if !isStruct || !spec.Name.IsExported() {
		return
	}
	names := map[string]string{}
	for _, field := range fields.Fields.List {
		if field.Tag != nil && len(field.Names) == 1 {
			names[field.Names[0].Name], _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		}
	}
	if len(names) > 0 {
		comments[spec.Name.Name] = oneLine(doc)
	}
	var comment string
	for _, field := range fields.Fields.List {
		if field.Tag == nil || len(field.Names) != 1 {
			continue
		}
		goName := field.Names[0].Name
		if field.Doc != nil {
			comment = oneLine(field.Doc)
		} else if goName == "VMs" || goName == "VM" || !regexp.MustCompile(`\b`+goName+`\b`).MatchString(comment) {
			continue
		}
		comments[spec.Name.Name+"."+names[goName]] = capitalized.ReplaceAllStringFunc(comment, func(word string) string {
			if names[word] == "" || strings.HasPrefix(word, "VM") { // which is mostly the plain word
				return word
			}
			return "`" + names[word] + "`"
		})
	}
}
