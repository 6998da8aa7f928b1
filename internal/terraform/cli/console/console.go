// Package console reads expressions, and prints their values.
package console

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/inspect"
)

const inputName = "<console-input>"

const help = `Type an expression to see its value. It can use the root module's variables,
local values, modules and resources, as the state has them: aws_instance.web.id

type(VALUE) shows a type. An expression goes on for as long as a bracket is
open, or its line ends with a backslash. To leave, type "exit" or Control-D.`

// Run reads until the input ends. From a pipe it stops at the first error.
func Run(ctx context.Context, ui *terminal.UI, scope *inspect.Scope) error {
	lines := ui.Lines()
	for {
		text, err := readExpression(ctx, lines)
		switch {
		case errors.Is(err, io.EOF), text == "exit":
			return nil
		case err != nil:
			return err
		}
		answer, diags := respond(scope, text)
		if !diags.HasErrors() {
			ui.Printf("%s\n", answer)
			continue
		}
		ui.Diagnostics(diags)
		if !ui.Interactive() {
			return command.ErrShown
		}
	}
}

// readExpression gives what there is of an expression that the input ends in, so that it is reported.
func readExpression(ctx context.Context, lines *terminal.Lines) (string, error) {
	var text strings.Builder
	for prompt := "> "; ; {
		line, err := lines.Read(ctx, prompt)
		if errors.Is(err, io.EOF) && text.Len() > 0 {
			return text.String(), nil
		}
		if err != nil {
			return "", err
		}
		line, continued := strings.CutSuffix(strings.TrimPrefix(line, "\ufeff"), `\`)
		text.WriteString(line + "\n")
		open := unclosed(text.String())
		if continued {
			open++
		}
		if open <= 0 {
			return strings.TrimSpace(text.String()), nil
		}
		prompt = strings.Repeat(".", open) + " "
	}
}

// unclosed counts the brackets and heredocs that are open.
func unclosed(text string) (open int) {
	tokens, _ := hclsyntax.LexExpression([]byte(text), inputName, hcl.InitialPos)
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenOHeredoc:
			open++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCHeredoc:
			open--
		}
	}
	return open
}

func respond(scope *inspect.Scope, text string) (string, diag.List) {
	switch text {
	case "":
		return "", nil
	case "help":
		return help, nil
	}
	expr, diags := syntax.ParseExpression(inputName, []byte(text+"\n"), hcl.InitialPos)
	if diags.HasErrors() {
		return "", diags
	}
	value, diags := scope.Value(expr, typeFunction)
	if diags.HasErrors() {
		return "", diags
	}
	if holdsType(value) {
		return showType(value)
	}
	return render.Value(value), nil
}
