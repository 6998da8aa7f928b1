// Command conformance runs the l1, l2 and l3 tests of Pulumi's conformance suite
// against Flotilla, and writes a JSON object with each one's failure, or "".
// The programs, providers and assertions are Pulumi's. It is a module of its own
// because it links Pulumi's engine.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
)

var (
	flotilla = flag.String("flotilla", "flotilla", "the program under test")
	only     = flag.String("run", "", "a pattern for the tests to run")
	share    = flag.Int("share", 1, "run only every so manyth test, in the order of their names")
	skip     = flag.String("skip", "", "the names of tests not to run, separated by commas")
)

func main() {
	flag.Parse()
	chosen, suite := regexp.MustCompile(*only), regexp.MustCompile(`^l[123]-`)
	failures := map[string]string{}
	var mu sync.Mutex
	var running sync.WaitGroup
	turns := make(chan struct{}, runtime.GOMAXPROCS(0)+1)
	for i, name := range slices.Sorted(maps.Keys(tests.LanguageTests)) {
		if !suite.MatchString(name) || !chosen.MatchString(name) {
			continue
		}
		running.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			failure := "skipped"
			if i%*share == 0 && !slices.Contains(strings.Split(*skip, ","), name) {
				failure = check(name, tests.LanguageTests[name])
			}
			mu.Lock()
			defer mu.Unlock()
			failures[name] = failure
		})
	}
	running.Wait()
	if err := json.NewEncoder(os.Stdout).Encode(failures); err != nil {
		log.Fatal(err)
	}
}

func check(name string, test tests.LanguageTest) (failure string) {
	result := tests.WithL(func(l *tests.L) { runTest(l, name, test) })
	if !result.Failed {
		return ""
	}
	return "failed: " + strings.Join(result.Messages, "\n")
}
