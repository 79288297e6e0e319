// Has a program import packages from the installation that NODE_PATH names,
// as only require() does by itself.
import { registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';

const installed = pathToFileURL(process.env.NODE_PATH).href;

registerHooks({
  resolve(specifier, context, next) {
    const stays = specifier.startsWith('.') || context.parentURL?.includes('/node_modules/');
    return next(specifier, stays ? context : { ...context, parentURL: installed });
  },
});
