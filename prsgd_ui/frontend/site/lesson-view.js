/** @import { PageRequest } from "./settings.js" */
import { appendElement } from "../dom.js";

/** A lesson's question and answer. */
export class LessonView {
  #questionElement;
  #answerElement;
  #onStart;
  #renderedSignature = "";

  /**
   * @param {Element} questionElement
   * @param {Element} answerElement
   * @param {() => void} onStart
   */
  constructor(questionElement, answerElement, onStart) {
    this.#questionElement = questionElement;
    this.#answerElement = answerElement;
    this.#onStart = onStart;
  }

  /**
   * @param {PageRequest} request
   * @param {boolean} hasLessonSettings Whether the displayed settings equal the lesson's.
   */
  update({ lesson, showResults, showAnswers }, hasLessonSettings) {
    const signature = `${showResults} ${hasLessonSettings}`;
    if (!lesson || signature === this.#renderedSignature) return; // Rendering again would collapse the answer.
    this.#renderedSignature = signature;
    this.#questionElement.replaceChildren();
    this.#answerElement.replaceChildren();

    const paragraph = appendElement(this.#questionElement, "p");
    const heading = showAnswers ? `Lesson ${lesson.number}: ${lesson.title}. ` : `Lesson ${lesson.number}. `;
    appendElement(paragraph, "strong", "", heading);
    paragraph.append(lesson.question, " ");
    appendElement(paragraph, "a", "", "Leave the lesson").href = location.pathname;
    if (!showResults) {
      const button = appendElement(this.#questionElement, "button", "", "I have a prediction: run it");
      button.addEventListener("click", this.#onStart);
      return;
    }

    const querySuffix = showAnswers ? "" : "&answers=0";
    if (!hasLessonSettings) {
      const text = "The answer holds only for the lesson's own settings. ";
      const note = appendElement(this.#answerElement, "span", "", text);
      appendElement(note, "a", "", "Back to them").href = `?lesson=${lesson.name}&run=1${querySuffix}`;
    } else if (showAnswers) {
      const disclosure = appendElement(this.#answerElement, "details");
      appendElement(disclosure, "summary", "", "Answer");
      disclosure.append(lesson.answer);
    }
    if (lesson.next)
      appendElement(this.#answerElement, "a", "", "Next lesson →").href = lesson.next + querySuffix;
  }
}
