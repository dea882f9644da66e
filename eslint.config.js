import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const TESTS = ['**/*.test.ts', '**/*.fixture.ts', 'testing/**'];

export default defineConfig(
  { ignores: ['dist', 'runs', 'ros2_ws/{build,install,log}'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.ts'], extends: [tseslint.configs.recommended] },
  {
    files: ['**/*.ts'],
    ignores: TESTS,
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    // A promise that is returned without `await` outlives the `using` declarations and `finally` blocks around it.
    rules: { '@typescript-eslint/return-await': ['error', 'error-handling-correctness-only'] },
  },
  { files: ['**/*.ts'], rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreUsingDeclarations: true }] } },
  {
    files: TESTS,
    languageOptions: { globals: globals.mocha },
    rules: {
      // Tests are not type-checked, so `no-floating-promises` does not cover them.
      'no-restricted-syntax': [
        'error',
        {
          selector:
            'ExpressionStatement > CallExpression > MemberExpression.callee:matches([object.name="fc"][property.name="assert"], [object.name="assert"][property.name=/^(rejects|doesNotReject)$/])',
          message: 'Await this assertion; otherwise the test passes before it settles.',
        },
      ],
    },
  },
  {
    files: ['**/*.ts'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          paths: [
            { name: 'onnxruntime-node', allowTypeImports: true, message: 'Import networks/onnx/onnxruntime.js.' },
          ],
        },
      ],
    },
  },
);
