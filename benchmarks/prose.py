"""Texts for the quantization benchmarks, written by a language model. Those for calibration are never tested on."""

CALIBRATION = [
    """The bakery on Mill Lane opens at five, long before anyone comes to buy. By then the ovens have been warming for
an hour, and the dough that was mixed the evening before has doubled in its tubs. Marta shapes the loaves while her
brother scores them and slides them onto the stone. They rarely speak. When the first tray comes out, she taps the base
of one loaf and listens: a hollow sound means that it is done. Their father could tell by the smell alone, she says, but
he had forty years of practice and never took a holiday.""",
    """A glacier forms where more snow falls in winter than melts in summer. Over the years the lower layers are pressed
into ice, which slowly begins to flow downhill under its own weight. As it moves, it plucks rocks from the valley floor
and grinds them into a fine powder. That powder is why mountain lakes often look milky green. Scientists measure a
glacier's health by its mass balance, the difference between what it gains and what it loses. In the Alps, the balance
has been negative in almost every year since 1985.""",
    """To find the average speed, divide the distance by the time. A train covers 180 kilometres in 2.5 hours, so its
average speed is 180 / 2.5 = 72 kilometres per hour. Suppose that it then waits for 30 minutes and goes on for another
90 kilometres in one hour. The whole distance is 270 kilometres, and the whole time is 4 hours, which gives 67.5. Notice
that this is not the mean of the two speeds. Why not? Because the train spent longer at the lower one, and part of the
time it did not move at all.""",
    """Here is a function that counts how often each word occurs:

from collections import Counter

def count_words(path):
    with open(path, encoding="utf-8") as file:
        words = file.read().lower().split()
    return Counter(word.strip(".,!?") for word in words if word)

for word, count in count_words("notes.txt").most_common(10):
    print(f"{word:>12} {count}")

It reads the whole file at once, which is fine for a small one. For a large log, loop over the lines instead.""",
    """"You're late," said the old man, without looking up from his nets.
"The bridge was closed. I had to go round by the church."
"And did you bring it?"
Tom put the parcel on the bench between them. It had been in his coat all morning, and the paper was soft with rain. For
a while neither of them touched it. A gull walked along the wall, stopped, and looked at them sideways.
"Your mother would have known what to do," the old man said at last. "Well, go on, then. Open it. I haven't got all
day, and the tide certainly won't wait for us!" """,
    """The city council voted 7 to 4 on Tuesday to close two streets near the market to cars from next April. Supporters
said that the change would make the area safer for children and bring more customers to its shops. Several owners
disagreed, and warned that deliveries would become slower and more expensive. "Nobody asked us," said one, who has sold
furniture there since 1998. The plan will cost about $1.2 million, most of it for new paving and trees, and will be
reviewed after eighteen months.""",
    """Question: My laptop gets very hot and the fan is loud. What should I do?
Answer: There are a few things that you can try.
1. Put it on a hard, flat surface, so that air can reach the vents.
2. Open the task manager and look for a program that is using most of the processor.
3. Switch it off and blow the dust out with a can of compressed air.
If none of these helps, the thermal paste may have dried out. A repair shop can replace it in under an hour. Remember to
back up your files before you hand the machine over.""",
    """Before the printing press, every book in Europe was copied by hand, and a single Bible could take a scribe more
than a year. Within fifty years of Gutenberg's first edition, presses were at work in over two hundred towns. Prices
fell, spelling grew more uniform, and ideas travelled faster than any ruler could ban them. Historians still argue about
how much of the Reformation can be explained in this way. What is certain is that readers changed as well: they began to
read alone, in silence, and to compare one book with another.""",
    """Heat two tablespoons of oil in a wide pan. Add the onion and a pinch of salt, and cook gently for ten minutes,
until it is soft but not brown. Stir in the garlic, cumin and lentils, then pour over a litre of stock. Bring it to the
boil, lower the heat, and leave it to simmer for half an hour. Taste it before serving; it will probably need lemon. The
soup keeps for three days in the fridge, and I think that it is even better on the second.""",
    """The heart is a pump with four chambers. Blood that has given up its oxygen enters on the right side and is sent
to the lungs, while fresh blood returns to the left side and is pushed out to the rest of the body. Valves between the
chambers keep it from flowing backwards, and their closing makes the familiar double beat. At rest, an adult's heart
beats between 60 and 100 times a minute. Regular exercise lowers that rate, because a stronger muscle moves more blood
with each stroke.""",
]

TEST = [
    """The night bus from the airport takes fifty minutes, and on weekdays it is nearly empty. The driver knows most of
his passengers by sight: two cleaners, a nurse, and a young man who always falls asleep before the tunnel. Last winter
the company wanted to cut the route, since it loses money on every journey. The passengers wrote a letter, the newspaper
printed it, and in the end the timetable stayed as it was. Nobody is sure for how long.""",
    """Bees tell each other where to find flowers by dancing. A worker that has found a good patch walks in a figure of
eight on the comb, shaking her body during the straight part. The angle of that run gives the direction, measured from
the sun, and its length gives the distance. Other workers follow her in the dark, feel the movement, and then fly out.
If the patch is 2 kilometres away and a bee flies at 24 kilometres per hour, the trip takes her 5 minutes.""",
    """"Have you tried turning the list into a set?" asked Priya. He had not. She pulled the keyboard over and typed:

def repeated(items):
    seen = set()
    for item in items:
        if item in seen:
            return item
        seen.add(item)
    return None

The program, which had been taking a quarter of an hour, finished before he could reach for his coffee. He thanked her,
and spent the rest of the afternoon wondering what else he had been doing the slow way.""",
]
