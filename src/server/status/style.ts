import { html } from './html.js';

export const style = html`<style>
  :root {
    color-scheme: light dark;
    font:
      15px/1.5 system-ui,
      sans-serif;
  }
  body {
    max-width: 70rem;
    margin: 1rem auto 3rem;
    padding: 0 1rem;
    overflow-wrap: anywhere;
  }
  h2 {
    margin: 2rem 0 0.25rem;
  }
  h3 {
    margin: 1rem 0 0.25rem;
  }
  small,
  th,
  .note {
    color: color-mix(in srgb, CanvasText 68%, Canvas);
    font-weight: normal;
  }
  .note {
    margin: 0.4rem 0;
    font-size: 0.9rem;
  }
  nav a {
    margin-right: 1rem;
  }
  summary {
    padding: 0.3rem 0;
    cursor: pointer;
  }
  pre {
    margin: 0.25rem 0 0.75rem;
    padding: 0.5rem 0.75rem;
    background: #8882;
    white-space: pre-wrap;
  }
  img {
    max-width: 100%;
  }

  table {
    border-collapse: collapse;
    font-variant-numeric: tabular-nums;
  }
  th,
  td {
    padding: 0.3rem 1rem 0.3rem 0;
    border-bottom: 1px solid #8884;
    text-align: left;
    overflow-wrap: break-word;
  }
  article table {
    display: block;
    overflow-x: auto;
  }
  .figures {
    width: 100%;
  }
  .figures td:first-child {
    overflow-wrap: anywhere;
  }

  .finding {
    margin: 0.4rem 0;
    padding: 0.5rem 0.75rem;
    border-left: 5px solid var(--tone);
    background: color-mix(in srgb, var(--tone) 12%, Canvas);
  }
  h1.finding {
    font-size: 1.2rem;
    font-weight: normal;
  }
  .is-failure {
    --tone: #d33;
  }
  .is-warning {
    --tone: #d90;
  }
  .is-note {
    --tone: #58c;
  }
  .is-well {
    --tone: #2a5;
  }
  .bad {
    color: #d33;
  }

  svg {
    display: block;
    border-bottom: 1px solid #888;
  }
  .steps {
    width: 10rem;
    height: 1.6rem;
    fill: #58c9;
  }
  .bars {
    width: min(100%, 40rem);
    height: 4rem;
  }
  .unknown {
    fill: #d333;
  }
  [class^='group-'] {
    fill: currentColor;
  }
  .group-0 {
    color: #47b;
  }
  .group-1 {
    color: #c72;
  }
  .group-2 {
    color: #296;
  }
  .group-3 {
    color: #96b;
  }

  @media (max-width: 45rem) {
    .figures thead {
      display: none;
    }
    .figures,
    .figures tbody,
    .figures tr {
      display: block;
    }
    .figures tr {
      padding: 0.4rem 0;
      border-bottom: 1px solid #8884;
    }
    .figures td {
      display: grid;
      grid-template-columns: 7.5rem 1fr;
      padding: 0;
      border: 0;
      overflow-wrap: anywhere;
    }
    .figures td::before {
      content: attr(data-label);
      opacity: 0.7;
    }
    .figures td:first-child {
      display: block;
      font-weight: bold;
    }
    .figures td:first-child::before {
      content: none;
    }
  }
</style>`;
