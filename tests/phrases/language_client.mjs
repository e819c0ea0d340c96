// Opens a feature file in Cucumber's language server with its default settings, and prints the diagnostics of every
// feature file and the completions of some lines. Arguments: the npm prefix, the project, and the lines to complete.
import { fork } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [prefix, project, ...partialSteps] = process.argv.slice(2);
const require = createRequire(`${prefix}/`);
const rpc = require("vscode-jsonrpc/node");
const serverScript = `${prefix}/node_modules/@cucumber/language-server/bin/cucumber-language-server.cjs`;
const server = fork(serverScript, ["--node-ipc"], { cwd: project });
const connection = rpc.createMessageConnection(new rpc.IPCMessageReader(server), new rpc.IPCMessageWriter(server));
const result = { errors: [], diagnostics: {}, completions: {} };
const indexed = Promise.withResolvers();
const diagnosed = new Map();

connection.onRequest((method) => (method === "workspace/configuration" ? [{}] : null));
connection.onNotification("window/logMessage", ({ type, message }) => {
  if (type === 1) result.errors.push(message);
  if (type === 1 || message.includes("suggestions for auto complete")) indexed.resolve();
});
connection.onNotification("textDocument/publishDiagnostics", (params) => diagnosed.get(params.uri)(params.diagnostics));
connection.listen();

function openDocument(name, text) {
  const uri = pathToFileURL(`${project}/${name}`).href;
  const diagnostics = new Promise((resolve) => diagnosed.set(uri, resolve));
  connection.sendNotification("textDocument/didOpen", { textDocument: { uri, languageId: "cucumber", version: 1, text } });
  return { uri, diagnostics };
}

await connection.sendRequest("initialize", {
  rootUri: pathToFileURL(project).href,
  capabilities: { textDocument: { completion: { completionItem: { snippetSupport: true } } } },
});
connection.sendNotification("initialized", {});
await indexed.promise;
for (const name of globSync("features/**/*.feature", { cwd: project })) {
  const diagnostics = await openDocument(name, readFileSync(`${project}/${name}`, "utf8")).diagnostics;
  if (diagnostics.length) result.diagnostics[name] = diagnostics.map(({ message }) => message);
}
for (const [index, line] of partialSteps.entries()) {
  const { uri } = openDocument(`partial-${index}.feature`, `Feature: f\nScenario: s\n${line}`);
  const position = { line: 2, character: line.length };
  const items = await connection.sendRequest("textDocument/completion", { textDocument: { uri }, position });
  result.completions[line] = Object.fromEntries(items.map((item) => [item.label, item.textEdit.newText]));
}
console.log(JSON.stringify(result));
connection.dispose();
server.kill();
