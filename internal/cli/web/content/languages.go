package content

import "errors"

// Languages are all that the page can read.
type Languages []Language

// ResourceKeys joins those of the languages.
func (all Languages) ResourceKeys() (keys []string) {
	for _, language := range all {
		keys = append(keys, language.ResourceKeys...)
	}
	return keys
}

// Stack reads a stack's records, whichever language they are of.
func (all Languages) Stack(records map[string][]byte) (*Stack, error) {
	for _, language := range all {
		if language.Stack == nil {
			continue
		}
		if stack, err := language.Stack(records); stack != nil || err != nil {
			return stack, err
		}
	}
	return nil, errors.New("this release does not know the language of the stack")
}

// Reader gives that for a run's language, or nil.
func (all Languages) Reader(name string) Reader {
	for _, language := range all {
		if reader := language.Readers[name]; reader != nil {
			return reader
		}
	}
	return nil
}
