package dial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/gcsbucket"
)

func openGCS(ctx context.Context, name string, q *query, env Env) (diy.Place, error) {
	anonymous := q.on("anonymous")
	// The other two sign links to objects, which we never make.
	if err := q.check("access_id", "private_key_path"); err != nil {
		return diy.Place{}, err
	}
	client := &http.Client{Transport: transport()}
	endpoint := "https://storage.googleapis.com"
	if emulator := env.Getenv("STORAGE_EMULATOR_HOST"); emulator != "" {
		endpoint = "http://" + strings.TrimPrefix(strings.TrimSuffix(emulator, "/"), "http://")
	} else if !anonymous {
		// Tokens are renewed under this context for as long as the backend is in use.
		tokens, err := googleTokens(context.WithoutCancel(ctx), env, storage.DevstorageReadWriteScope)
		if err != nil {
			return diy.Place{}, err
		}
		client.Transport = &oauth2.Transport{Source: tokens, Base: client.Transport}
	}
	service, err := storage.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(endpoint+"/storage/v1/"))
	if err != nil {
		return diy.Place{}, err
	}
	service.UserAgent = "Flotilla"
	return diy.Place{Bucket: &gcsbucket.Bucket{Objects: service.Objects, Name: name}, Where: gcsbucket.OtherThanGoogle(endpoint)}, nil
}

func googleTokens(ctx context.Context, env Env, scope string) (oauth2.TokenSource, error) {
	if given := []byte(env.Getenv("GOOGLE_CREDENTIALS")); len(given) > 0 {
		var file struct{ Type google.CredentialsType }
		if json.Unmarshal(given, &file) != nil {
			return nil, errors.New("GOOGLE_CREDENTIALS must hold JSON")
		}
		credentials, err := google.CredentialsFromJSONWithType(ctx, given, file.Type, scope)
		if err != nil {
			return nil, fmt.Errorf("GOOGLE_CREDENTIALS cannot be used: %w", err)
		}
		return credentials.TokenSource, nil
	}
	if token := env.Getenv("GOOGLE_OAUTH_ACCESS_TOKEN"); token != "" {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), nil
	}
	tokens, err := google.DefaultTokenSource(ctx, storage.CloudPlatformScope)
	if err != nil {
		return nil, fmt.Errorf(`set GOOGLE_CREDENTIALS, or run "gcloud auth application-default login": %w`, err)
	}
	return tokens, nil
}
